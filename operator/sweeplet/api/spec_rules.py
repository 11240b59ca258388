"""The rules that span several fields of a spec: which go together, and which may be edited.

An edit is refused if the results so far would lose their meaning.
"""

from sweeplet.api.rules import Rule, immutable

_WARM_START = (
    "create a new Experiment with search.warmStart: [{experiment: NAME}], "
    "which starts from the results of this one"
)


def fixed(field: str) -> Rule:
    """Return the rule that a field of the spec cannot be changed."""
    return immutable(field, _WARM_START)


def _has_default(parameter: str) -> str:
    listed = f"dyn({parameter}).values"
    return f"(has(dyn({parameter}).default) || (has({listed}) && {listed}[0] == null))"


_IN_USE = ("running", "stopping", "paused", "succeeded", "pruned", "imported")

# A rule of the whole Experiment. A status with no seed is new, or is still being restored.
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

_FIDELITY_EDITS = (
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

_SAMPLER = "self.search.?sampler.name.orValue('')"
_SCHEDULED = "has(self.search.scheduler)"
_HALVES_REPEATS = f"({_SCHEDULED} && self.search.repeats > 1)"
_PBT = "self.search.?scheduler.name.orValue('') == 'PBT'"

SPEC_RULES = (
    Rule(
        "the search has no end: set budget.trials, budget.duration or budget.fidelity, "
        "or use the Grid sampler",
        "has(self.budget.trials) || has(self.budget.duration) || has(self.budget.fidelity) || "
        "has(self.budget.patience) || has(self.budget.gpuHours) || has(self.budget.cpuHours) || "
        f"{_PBT} || {_SAMPLER} == 'Grid'",
    ),
    Rule(
        "budget.patience waits for a new best: add an objective",
        "!has(self.budget.patience) || size(self.objectives) > 0",
    ),
    Rule(
        "search.where chooses among points: add parameters",
        "!has(self.search.where) || size(self.parameters) > 0",
    ),
    Rule("budget.fidelity needs spec.fidelity", "!has(self.budget.fidelity) || has(self.fidelity)"),
    Rule(
        "budget.fidelity must be enough to train one trial to fidelity.max",
        "!has(self.budget.fidelity) || !has(self.fidelity) || "
        "self.budget.fidelity >= self.fidelity.max",
    ),
    Rule(
        "two objectives have the same metric",
        "self.objectives.all(a, self.objectives.exists_one(b, a.metric == b.metric))",
    ),
    Rule(
        "a target needs a single objective",
        "size(self.objectives) < 2 || self.objectives.all(o, !has(o.target))",
    ),
    Rule(
        "when.parameter must name another parameter, a Choice or an Int",
        "self.parameters.all(p, !has(p.when) || self.parameters.exists(q, "
        "q.name == p.when.parameter && q.name != p.name && q.type != 'Float'))",
    ),
    Rule(
        "a Grid needs a step on every Float parameter",
        f"{_SAMPLER} != 'Grid' || "
        "self.parameters.all(p, p.type != 'Float' || has(p.step) || "
        "!has(p.min) || !has(p.max) || p.min == p.max)",
    ),
    Rule(
        "Grid and Sobol cover the space evenly: remove the priors, or use another sampler",
        f"!({_SAMPLER} in ['Grid', 'Sobol']) || self.parameters.all(p, !has(dyn(p).prior))",
    ),
    Rule(
        "this sampler learns from results: add an objective, or use Random, Grid or Sobol",
        f"!({_SAMPLER} in ['GP', 'TPE', 'CMAES', 'PriorBand']) || size(self.objectives) > 0",
    ),
    Rule(
        "CMAES takes one objective, no scheduler, and only Floats and Ints with no when: use TPE",
        f"{_SAMPLER} != 'CMAES' || (size(self.objectives) < 2 && !{_SCHEDULED} && "
        "self.parameters.all(p, p.type != 'Choice' && !has(p.when)))",
    ),
    Rule(
        "PriorBand needs a scheduler: add search.scheduler, such as ASHA, or use TPE",
        f"{_SAMPLER} != 'PriorBand' || {_SCHEDULED}",
    ),
    Rule(
        "PriorBand needs spec.fidelity, and no repeats: use GP or TPE, which follow priors too",
        f"{_SAMPLER} != 'PriorBand' || !{_HALVES_REPEATS}",
    ),
    Rule(
        "a scheduler needs spec.fidelity, with min below max. ASHA may have search.repeats instead",
        f"!{_SCHEDULED} || {_HALVES_REPEATS} || "
        "(has(self.fidelity) && self.fidelity.min < self.fidelity.max)",
    ),
    Rule(
        "there would be only one rung: fidelity.max must be at least eta times fidelity.min",
        f"!{_SCHEDULED} || !has(self.fidelity) || self.search.scheduler.name == 'MedianStopping' "
        f"|| {_PBT} "
        "|| self.fidelity.min * self.search.scheduler.?eta.orValue(3) <= self.fidelity.max",
    ),
    Rule(
        "a scheduler ranks trials: add an objective",
        f"!{_SCHEDULED} || size(self.objectives) > 0",
    ),
    Rule(
        "the only scheduler for repeats is ASHA with no spec.fidelity, which gives further seeds "
        "or folds to the best points",
        f"!{_HALVES_REPEATS} || (self.search.scheduler.name == 'ASHA' && !has(self.fidelity))",
    ),
    Rule(
        "this scheduler takes exactly one objective: use ASHA, Hyperband or ASHAStopping",
        f"!{_SCHEDULED} || size(self.objectives) < 2 || "
        "self.search.scheduler.name in ['ASHA', 'Hyperband', 'ASHAStopping']",
    ),
    Rule(
        "constraints say which trials may be best: add an objective",
        "!has(self.constraints) || size(self.constraints) == 0 || size(self.objectives) > 0",
    ),
    Rule(
        "PBT starts trials from the files of others: set checkpoints.claimName or url",
        f"!({_PBT}) || has(self.checkpoints)",
    ),
    Rule(
        "PBT runs 2 to 1000 generations: interval must be below fidelity.max, "
        "and at least a thousandth of it",
        f"!({_PBT}) || !has(self.fidelity) || !has(self.search.scheduler.interval) || "
        "(self.search.scheduler.interval < self.fidelity.max && "
        "self.fidelity.max <= 1000 * self.search.scheduler.interval)",
    ),
    Rule(
        "under PBT the sampler only draws the first generation: use Random or Sobol, or name none",
        f"!({_PBT}) || !({_SAMPLER} in ['Grid', 'PriorBand'])",
    ),
    Rule(
        "under PBT every generation brings a new best: remove budget.patience",
        f"!({_PBT}) || !has(self.budget.patience)",
    ),
    Rule(
        "under PBT a result comes from a line of ancestors, and no one point can be trained "
        "again: remove search.confirm",
        f"!({_PBT}) || !has(self.search.confirm)",
    ),
    Rule(
        "search.confirm picks one winner, and so needs exactly one objective",
        "!has(self.search.confirm) || size(self.objectives) == 1",
    ),
    Rule(
        "only PBT copies checkpoints: remove checkpoints.copyImage",
        f"{_PBT} || !has(self.checkpoints) || !has(self.checkpoints.copyImage)",
    ),
    Rule(
        "repeats needs parameters: with none, every trial already has a seed of its own",
        "self.search.repeats == 1 || size(self.parameters) > 0",
    ),
    Rule(
        "budget.trials counts every repeat, and so must be a multiple of search.repeats",
        f"self.search.repeats < 2 || {_SCHEDULED} || "
        "self.budget.?trials.orValue(0) % self.search.repeats == 0",
    ),
    Rule(
        "budget.trials counts every repeat, and so must be at least search.repeats",
        f"!{_HALVES_REPEATS} || self.budget.?trials.orValue(0) == 0 || "
        "self.budget.trials >= self.search.repeats",
    ),
    Rule(
        "timeouts.progress waits for reports: add an objective or metrics.extra",
        "!has(self.timeouts.progress) || size(self.objectives) + size(self.metrics.extra) > 0",
    ),
    Rule(
        "each of metrics.patterns must name an objective's metric or one in metrics.extra "
        "or constraints",
        "self.metrics.patterns.all(p, p.metric in self.metrics.extra || "
        "self.objectives.exists(o, o.metric == p.metric) || "
        "(has(self.constraints) && self.constraints.exists(c, c.metric == p.metric)))",
    ),
    fixed("constraints"),
    Rule(
        "a rule with timeoutFactor needs timeouts.run",
        "has(self.timeouts.run) || self.failurePolicy.rules.all(r, !has(r.timeoutFactor))",
    ),
    Rule(
        "logs.keep stores logs where the checkpoints are: set checkpoints.claimName or url",
        "!self.?logs.keep.orValue(false) || has(self.checkpoints)",
    ),
    Rule(
        "a worker is a single pod: remove workers, or podsPerTrial",
        "!has(self.workers) || self.?podsPerTrial.orValue(1) == 1",
    ),
    Rule(
        "metrics.rank must be below podsPerTrial, since ranks count from 0",
        "self.metrics.?rank.orValue(0) < self.?podsPerTrial.orValue(1)",
    ),
    Rule(
        "workers, code, logs.keep and metrics.file need the runner: remove runner: Never",
        "self.?runner.orValue('') != 'Never' || !(has(self.workers) || has(self.code) || "
        "has(self.metrics.file) || self.?logs.keep.orValue(false))",
    ),
    *_FIDELITY_EDITS,
)
