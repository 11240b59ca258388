"""Giving a restored search another image and another store."""

import json
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass
from typing import Self

from sweeplet.api.experiment import Experiment
from sweeplet.api.model import Json
from sweeplet.api.names import LOCAL_CLAIM, LOCAL_IMAGE, LOCAL_NAMESPACE
from sweeplet.api.spec import Checkpoints
from sweeplet.kube.api import CLAIM
from sweeplet.operations.cluster.editing import LAST_APPLIED
from sweeplet.operations.cluster.session import Session
from sweeplet.operations.errors import Missing, Outage, SweepletError
from sweeplet.operations.stores import format_store_flag

_NAME_A_STORE = "Name one with --claim NAME, or an object store with --url"


@dataclass(frozen=True)
class Move:
    """What changes in a restore. With neither field, the search is as its archive has it."""

    image: str | None
    store: Checkpoints | None

    @classmethod
    def plan(
        cls, saved: Experiment, namespace: str, image: str | None, store: Checkpoints | None
    ) -> Self:
        """Return the move. Unless the search leaves its place, `image` only copies files."""
        was_local, is_local = (n == LOCAL_NAMESPACE for n in (saved.metadata.namespace, namespace))
        if is_local and not was_local:  # No image runs there, which makes it another version.
            return cls(image or LOCAL_IMAGE, store)
        leaves = store or was_local or is_local or get_image(saved) == LOCAL_IMAGE
        return cls(image if leaves else None, store)

    def apply_to_experiment(self, saved: Json) -> Json:
        body = deepcopy(saved)
        spec, metadata = body["spec"], body["metadata"]
        if self.image:
            spec["template"]["spec"]["containers"][0]["image"] = self.image
        if self.store:
            spec["checkpoints"] = self._relocate(spec.get("checkpoints") or {})
            self._relocate_all((body.get("status") or {}).get("best") or {}, "checkpoint")
            _forget_applied_store(metadata.get("annotations") or {})
        if spec != saved["spec"]:  # As after an edit, the status has yet to account for it.
            metadata["generation"] = metadata.get("generation", 0) + 1
        return body

    def apply_to_trial(self, saved: Json) -> Json:
        status = dict(saved.get("status") or {})
        changed = self._relocate_all(status, "checkpoint", "logs", "filesToDelete")
        return saved | {"status": status} if changed else saved

    def _relocate_all(self, holder: Json, *keys: str) -> bool:
        found = [key for key in keys if self.store and holder.get(key)]
        holder |= {key: self._relocate(holder[key]) for key in found}
        return bool(found)

    def _relocate(self, place: Json) -> Json:
        assert self.store is not None
        rest = {key: value for key, value in place.items() if key not in ("claimName", "url")}
        return rest | self.store.to_json()

    def require_same(self, live: Experiment, moved: Experiment, *, is_whole: bool) -> None:
        """Refuse to go on with an earlier restore that gave the search another place."""
        theirs, ours = (e.spec.checkpoints for e in (live, moved))
        store, wanted = (format_store_flag(each) if each else None for each in (theirs, ours))
        is_other_store = store != wanted and (self.store or not is_whole)
        is_other_image = self.image not in (None, LOCAL_IMAGE, get_image(live))
        if is_other_store or is_other_image:
            state = "is here already" if is_whole else "is being restored"
            flags = " ".join(filter(None, [f"--image {get_image(live)}", store]))
            raise SweepletError(
                f"{live.metadata.name} {state} with {flags}. Give those, or delete it first"
            )

    def require_home(self, session: Session, moved: Experiment) -> None:
        """Refuse a search that could not run in the cluster, for lack of an image or a store."""
        if session.namespace == LOCAL_NAMESPACE:
            return
        name, store, problems = moved.metadata.name, moved.spec.checkpoints, []
        if get_image(moved) == LOCAL_IMAGE:
            problems.append(f"{name} ran with no image. Name one for its trials with --image")
        was_local = moved.metadata.namespace == LOCAL_NAMESPACE and not self.store
        claim, url = (store.claim_name, store.url or "") if store else (None, "")
        if was_local and (claim == LOCAL_CLAIM or url.startswith("file:")):
            problems.append(
                f"{name} kept its files in a folder, and needs a claim. {_NAME_A_STORE}"
            )
        elif claim and _is_absent(session, claim):
            problems.append(
                f"there is no claim {claim} in {session.place}. Create it, or name another with "
                "--claim"
            )
        if problems:
            raise SweepletError(". ".join(problems))


def get_image(experiment: Experiment) -> str:
    return str(experiment.spec.template["spec"]["containers"][0].get("image"))


def _is_absent(session: Session, claim: str) -> bool:
    try:
        session.get(CLAIM, claim)
    except Outage:
        raise
    except SweepletError as error:  # A user may mount claims without the right to read them.
        return isinstance(error, Missing)
    return False


def _forget_applied_store(annotations: Json) -> None:
    """Applying a manifest that names no store would otherwise remove the new one."""
    with suppress(KeyError, TypeError, ValueError):
        applied = json.loads(annotations[LAST_APPLIED])
        del applied["spec"]["checkpoints"]
        annotations[LAST_APPLIED] = json.dumps(applied, separators=(",", ":"))
