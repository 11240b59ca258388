"""A version: the parts of a spec that can change a trial's value, and the image that it ran."""

import re
from enum import StrEnum

from sweeplet.api.fingerprint import fingerprint
from sweeplet.api.model import Json, Model
from sweeplet.api.spec import ExperimentSpec, cache_for_each_spec

MAX_VERSIONS = 32
_CONTAINER_FIELDS = ("image", "command", "args", "env", "envFrom", "workingDir")
_SCRATCH_VOLUMES = {"emptyDir", "ephemeral"}
# containerd makes up such a name for an image that was loaded from a file.
_LOADED = re.compile(r"(.*/)?import-\d{4}-\d\d-\d\d@")


class VersionVerdict(StrEnum):
    CHECKING = "Checking"
    CHECK_FAILED = "CheckFailed"
    AGREES = "Agrees"
    ACCEPTED = "Accepted"
    DIFFERS = "Differs"
    NOTHING_TO_CHECK = "NothingToCheck"


class Version(Model):
    number: int
    """Versions are numbered from 1, in order of first use, and shown as `v1`, `v2` and so on."""
    id: str
    """What a Trial has in `status.version`: a hash, and once it has run, its image's digest."""
    image_id: str | None = None
    """The exact image that it ran."""
    returns: int | None = None
    """How often a pull has shown that the tag is this image again."""
    group: int
    """The number of the earliest version whose results are comparable with this one's."""
    verdict: VersionVerdict | None = None
    """How it compares with the earlier results. Absent if there were none."""
    message: str = ""
    """What its check found."""
    outdated_by: int | None = None
    """The number of the version that has outdated its results."""
    outdated_because: str = ""
    """What the check of that version found."""
    commit: str | None = None
    """The git commit of its shipped code."""
    dirty: bool = False
    """That code had changes that were not committed."""

    @property
    def is_undecided(self) -> bool:
        return self.verdict in (VersionVerdict.CHECKING, VersionVerdict.CHECK_FAILED)

    @property
    def label(self) -> str:
        return f"v{self.number}"

    @property
    def spec_hash(self) -> str:
        return strip_digest(self.id)

    @property
    def term(self) -> str:
        """Its id and its returns, so that a pull from before its last return is not used again."""
        return f"{self.id}/{self.returns}" if self.returns else self.id


def strip_digest(key: str) -> str:
    return key.partition("-")[0]


def add_digest(key: str, image_id: str) -> str:
    """Return the id of the version that has the same spec and this image."""
    return f"{strip_digest(key)}-{image_id.rpartition(':')[2][:12]}"


def find_pullable(image_id: str | None) -> str | None:
    """Return the image's name in a registry, unless it was loaded onto its node."""
    image = (image_id or "").removeprefix("docker-pullable://")
    return image if "@" in image and not _LOADED.match(image) else None


@cache_for_each_spec
def hash_version(spec: ExperimentSpec) -> str:
    """Return the spec's part of a version's id. Resources, placement and timeouts are not in it.

    Trials store it, so a new field may enter it only when that field is set.
    """
    pod: Json = spec.template["spec"]
    sources = {
        volume.get("name"): {key: value for key, value in volume.items() if key != "name"}
        for volume in pod.get("volumes") or ()
        if _SCRATCH_VOLUMES.isdisjoint(volume)
    }
    containers = [
        {field: each[field] for field in _CONTAINER_FIELDS if each.get(field)}
        | {
            f"mount {mount.get('mountPath')}": [sources[mount["name"]], mount.get("subPath")]
            for mount in each.get("volumeMounts") or ()
            if mount.get("name") in sources
        }
        for each in (*pod["containers"], *(pod.get("initContainers") or ()))
    ]
    metrics = spec.metrics
    patterns = [[p.metric, p.regex] for p in metrics.patterns if p.metric in spec.judged_metrics]
    others = {
        "code": spec.code_name,
        "requirements": spec.requirements,
        "patterns": patterns,
        "file": metrics.file,
        "rank": metrics.rank,
    }
    return fingerprint(containers, spec.parameter_format, {k: v for k, v in others.items() if v})
