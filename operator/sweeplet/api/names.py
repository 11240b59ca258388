"""The names that users and tools see on objects. They are public, and never change."""

GROUP = "sweeplet.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

EXPERIMENT_LABEL = f"{GROUP}/experiment"
TRIAL_LABEL = f"{GROUP}/trial"
LANES_ANNOTATION = f"{GROUP}/lanes"
WORKER_LABEL = f"{GROUP}/worker"

RETRY_ANNOTATION = f"{GROUP}/retry"
STOP_ANNOTATION = f"{GROUP}/stop"
INVALIDATE_ANNOTATION = f"{GROUP}/invalidate"
CLEAN_ANNOTATION = f"{GROUP}/clean"
DELETES_ANNOTATION = f"{GROUP}/deletes"
REQUEST_ANNOTATIONS = (RETRY_ANNOTATION, STOP_ANNOTATION, INVALIDATE_ANNOTATION)
CONTAINER_ANNOTATION = f"{GROUP}/container"
TEMPLATE_HASH_ANNOTATION = f"{GROUP}/template-hash"
RUNNER_ANNOTATION = f"{GROUP}/runner"
QUEUE_ANNOTATION = f"{GROUP}/queue"
UPLOAD_ANNOTATION = f"{GROUP}/upload"
FOLDER_ANNOTATION = f"{GROUP}/folder"
PACKAGES_ANNOTATION = f"{GROUP}/packages"
STARTED_BY_ANNOTATION = f"{GROUP}/started-by"
IDENTITY_ANNOTATION = f"{GROUP}/identity"
SAVED_STATUS_ANNOTATION = f"{GROUP}/saved-status"
FILES_CHECKED_ANNOTATION = f"{GROUP}/files-checked"
RESTORE_DONE_ANNOTATION = f"{GROUP}/restore-done"

FOLDERS_CONTAINER = "sweeplet-folders"
INSTALL_CONTAINER = "sweeplet-install"

FUNCTION_FOLDER = "sweeplet-function"
"""Where the shipped code holds a tuned function."""
LOCAL_FOLDER = ".sweeplet"
LOCAL_NAMESPACE = "sweeplet.local"
"""That of searches without a cluster. No cluster's namespace has a dot."""
LOCAL_IMAGE = LOCAL_CLAIM = "local"
"""What a local search has if it names no image, or no store."""

COMPLETION_INDEX_ANNOTATION = "batch.kubernetes.io/job-completion-index"
VELERO_STATUS_ANNOTATION = "velero.io/restore-status"
VELERO_RESTORE_LABEL = "velero.io/restore-name"


def format_namespace_flag(namespace: str) -> str:
    """Return what a suggested `sweeplet` command needs in order to reach a namespace."""
    return " --local" if namespace == LOCAL_NAMESPACE else f" -n {namespace}"


def trial_name(experiment: str, number: int) -> str:
    return f"{experiment}-{number}"


def imported_trial_name(experiment: str, key: str) -> str:
    return f"{experiment}-imported-{key}"


def is_valid_trial_name(name: str, experiment: str, number: int) -> bool:
    """Whether a Trial has the name for its number, which keeps numbers unique.

    An imported Trial has number 0.
    """
    if number:
        return name == trial_name(experiment, number)
    return name.startswith(imported_trial_name(experiment, ""))


def job_name(trial: str, attempt: int) -> str:
    return f"{trial}-{attempt}"


def service_name(experiment: str) -> str:
    """Return the headless Service's name. It has a prefix because it must start with a letter."""
    return f"sweeplet-{experiment}"


def attempt_id(trial: str, attempt: int) -> str:
    """Return an attempt's id in a worker's queue and marks."""
    return f"{trial}/{attempt}"


def worker_name(experiment: str, key: str) -> str:
    """Return a worker's Job name. The key is cut so that the longest name still fits a Job."""
    return f"{experiment}-worker-{key[:7]}"
