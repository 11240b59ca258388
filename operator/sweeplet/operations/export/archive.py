"""Writing a search to an archive, as it was at one moment, even while it runs."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import EXPERIMENT_LABEL
from sweeplet.api.ownership import owner_uid
from sweeplet.api.restore import is_restoring
from sweeplet.api.trial import Trial
from sweeplet.formatting import format_ranges
from sweeplet.kube.api import CONFIG_MAP, EXPERIMENT
from sweeplet.masking import is_secret_variable
from sweeplet.operations.archive import layout
from sweeplet.operations.archive.layout import Progress
from sweeplet.operations.archive.writer import encode_object, write_archive
from sweeplet.operations.cluster.lookup import list_trial_bodies, parse_object
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import SweepletError, suggest_command
from sweeplet.operations.export.code import copy_stored_code
from sweeplet.operations.export.files import Copied, Wanted, copy_folders
from sweeplet.operations.export.pod_logs import copy_pod_logs
from sweeplet.workload.config_maps import TEMPLATE_KEY

_TRIES = 20


@dataclass(frozen=True)
class Exported:
    experiment: Experiment
    trials: int
    copied: Copied
    secret_variables: list[str]
    code_warnings: list[str]

    def list_warnings(self, wanted: Wanted) -> list[str]:
        name, spec = self.experiment.metadata.name, self.experiment.spec
        warnings = [*self.copied.describe_gaps(), *self.code_warnings]
        if self.secret_variables:
            warnings.append(
                f"the archive holds the values of {', '.join(self.secret_variables)}, which look "
                "secret. A restore needs them, so share it with care, or use a Secret next time"
            )
        if wanted.logs and (numbers := format_ranges(self.copied.without_logs)):
            warnings.append(f"trial {numbers:.200} kept no log. For the next, set spec.logs.keep")
        if wanted.files in ("best", "all") and not spec.checkpoints:
            warnings.append(f"{name} has no files. To keep the next, set spec.checkpoints")
        elif (
            wanted.files in ("best", None)
            and spec.checkpoints
            and not (self.experiment.status.best or self.copied.files)
        ):
            warnings.append(f"no trial of {name} is best, so no files were copied. Use --files all")
        return warnings


def export_archive(
    session: Session, name: str, path: Path, wanted: Wanted, progress: Progress
) -> Exported:
    with write_archive(path, session.now()) as archive:
        body, trials = _take_snapshot(session, name, progress)
        experiment = parse_object(Experiment, body)
        if is_restoring(experiment):
            raise SweepletError(
                f"{name} is still being restored. See: {suggest_command('status', experiment)}"
            )
        archive.add_objects(layout.EXPERIMENT_JSON, [encode_object(body)])
        archive.add_objects(layout.TRIALS_JSONL, trials)
        config_maps = _list_config_maps(session, experiment)
        archive.add_objects(layout.CONFIG_MAPS_JSONL, map(encode_object, config_maps))
        parsed = (parse_object(Trial, json.loads(line)) for line in trials)
        ran = [trial for trial in parsed if not trial.is_imported]
        try:
            copied = copy_folders(session, experiment, ran, archive, wanted, progress)
            code_warnings = copy_stored_code(session, experiment, ran, archive, wanted, progress)
        except SweepletError as error:
            fix = "To export only the results, add --no-logs --files none"
            raise SweepletError(f"{str(error).rstrip('.')}. {fix}") from None
        if wanted.logs is not False:
            copy_pod_logs(session, experiment, ran, archive, copied, progress)
    templates = [body["spec"]]
    for config_map in config_maps:
        with suppress(KeyError, TypeError, ValueError):
            templates.append(json.loads(config_map["data"][TEMPLATE_KEY]))
    secrets = sorted(set(_find_secrets(templates)))
    return Exported(experiment, len(trials), copied, secrets, code_warnings)


def _find_secrets(part: object) -> Iterator[str]:
    """Find the names of the variables, anywhere in a template, whose values look secret."""
    if isinstance(part, dict):
        name, value = part.get("name"), part.get("value")
        if isinstance(name, str) and isinstance(value, str) and is_secret_variable(name, value):
            yield name
        part = list(part.values())
    for each in part if isinstance(part, list) else ():
        yield from _find_secrets(each)


def _take_snapshot(session: Session, name: str, progress: Progress) -> tuple[Json, list[bytes]]:
    """Return the Experiment and its Trials as they were at one moment.

    A list shows the moment of its first page, so the Experiment is read before and after that.
    If it never holds still, the earlier one will do, as the operator accepts after a crash. With a
    later one, the Trials that were created in between would pass for deleted.
    """
    after = session.get(EXPERIMENT, name)
    for _ in range(_TRIES):
        before, experiment = after, parse_object(Experiment, after)
        bodies = list_trial_bodies(session, experiment)
        first = list(islice(bodies, 1))
        after = session.get(EXPERIMENT, name)
        if _read_accounts(parse_object(Experiment, after)) == _read_accounts(experiment):
            break
    total = experiment.status.last_trial_number - experiment.status.trials.deleted
    total += (experiment.status.trials.imported or 0) + (experiment.status.trials.repeats or 0)
    lines: dict[tuple[int, str], bytes] = {}
    for body in chain(first, bodies):
        lines[body["spec"]["number"], body["metadata"]["name"]] = encode_object(body)
        progress("Reading trials", len(lines), total)
    return before, [lines[key] for key in sorted(lines)]


def _read_accounts(experiment: Experiment) -> tuple[object, ...]:
    """Return the parts of the status that the operator cannot work out again from the Trials."""
    metadata, status = experiment.metadata, experiment.status
    counts = (status.last_trial_number, status.fidelity, status.enqueued, status.versions)
    return metadata.uid, metadata.generation, *counts


def _list_config_maps(session: Session, experiment: Experiment) -> list[Json]:
    found = session.list(CONFIG_MAP, labels=f"{EXPERIMENT_LABEL}={experiment.metadata.name}")
    return [body for body in found if owner_uid(body) in (experiment.metadata.uid, None)]
