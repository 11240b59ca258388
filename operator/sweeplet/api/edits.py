"""Which edits of a spec are refused, because the results so far would lose their meaning."""

from sweeplet.api.model import Rule, immutable

_WARM_START = (
    "create a new Experiment with search.warmStart: [{experiment: NAME}], "
    "which starts from the results of this one"
)


def fixed(field: str) -> Rule:
    return immutable(field, _WARM_START)


def _has_default(parameter: str) -> str:
    listed = f"dyn({parameter}).values"
    return f"(has(dyn({parameter}).default) || (has({listed}) && {listed}[0] == null))"


_IN_USE = ("running", "stopping", "paused", "succeeded", "pruned", "imported")

# It is about a whole Experiment. A status with no seed is new, or is still being restored.
OBJECTIVE_EDITS = Rule(
    "objectives cannot be changed, except to correct a metric's name while no trial runs or has "
    f"a result: suspend the search first, or {_WARM_START}",
    "self.spec.objectives == oldSelf.spec.objectives || ("
    "has(oldSelf.status) && has(oldSelf.status.seed) && !has(oldSelf.status.best) && "
    "!has(oldSelf.status.lastSuccess) && "
    + "".join(f"oldSelf.status.?trials.?{each}.orValue(0) == 0 && " for each in _IN_USE)
    + "self.spec.objectives.all(n, "
    "oldSelf.spec.objectives.all(o, o.metric != n.metric || o == n)))",
)

PARAMETER_EDITS = (
    Rule(
        f"a parameter's type cannot be changed: {_WARM_START}",
        "self.all(p, oldSelf.all(o, o.name != p.name || o.type == p.type))",
    ),
    Rule(
        "a new parameter, or one that loses its when, needs a default: the value that earlier "
        f"trials used. If there is none, {_WARM_START}",
        f"self.all(p, {_has_default('p')} || "
        "oldSelf.exists(o, o.name == p.name && (has(p.when) || !has(o.when))))",
    ),
    Rule(
        "a default cannot be removed, nor a null that stands first in values for one. "
        f"Keep it, or {_WARM_START}",
        f"oldSelf.all(o, !{_has_default('o')} || "
        f"self.all(p, p.name != o.name || {_has_default('p')}))",
    ),
    Rule(
        "a parameter with no when cannot be removed or renamed: narrow it to one value, "
        f"or {_WARM_START}",
        "oldSelf.all(o, has(o.when) || self.exists(p, p.name == o.name))",
    ),
)

FIDELITY_EDITS = (
    Rule(
        f"fidelity cannot be changed, except to raise its max: {_WARM_START}",
        "has(self.fidelity) == has(oldSelf.fidelity) && (!has(self.fidelity) || ("
        "self.fidelity.name == oldSelf.fidelity.name && "
        "self.fidelity.min == oldSelf.fidelity.min))",
    ),
    Rule(
        f"fidelity.max cannot be lowered: {_WARM_START}",
        "!has(self.fidelity) || !has(oldSelf.fidelity) || "
        "self.fidelity.max >= oldSelf.fidelity.max",
    ),
)
