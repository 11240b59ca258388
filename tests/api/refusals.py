"""Specs that the schema refuses, with what it must say. Both the models and the API server do."""

from tests.sim.world import manifest

TEN = {"budget": {"trials": 10}, "search": None}


def parameter(**fields):
    return TEN | {"parameters": [{"name": "x", "type": "Float", "min": 1, "max": 2} | fields]}


def rule(**fields):
    return {"failurePolicy": {"rules": [fields]}}


def sampler(name, **search):
    return TEN | {"search": {"sampler": {"name": name}, **search}}


def scheduled(name="ASHA", *, fidelity=None, **search):
    fidelity = {"name": "epoch", "max": 9} | (fidelity or {})
    return TEN | {"search": {"scheduler": {"name": name}} | search, "fidelity": fidelity}


def objectives(*metrics, **fields):
    return {"objectives": [{"metric": m, "direction": "Minimize", **fields} for m in metrics]}


PBT, STORE = {"name": "PBT", "interval": 3}, {"checkpoints": {"claimName": "store"}}
CHOICE = {"name": "c", "type": "Choice", "values": ["a"]}
X = {"name": "x", "type": "Int", "min": 1, "max": 2}
REFUSALS = [
    (parameter(min=3), "min must not be above max"),
    (parameter(min=0, log=True), "a log scale needs min above zero"),
    (parameter(log=True, step=0.5), "log and step cannot be combined"),
    (parameter(type="Int", max=2.5), "an Int needs whole numbers"),
    (parameter(max=1e301), "must be between -1e300 and 1e300"),
    (parameter(step=0), "greater than 0"),
    (parameter(values=[1]), "values"),
    (parameter(type="Choice", values=[1]), "a Choice takes values, and not min"),
    (parameter(name="my lr"), "Drop the dashes of --lr"),
    (parameter(type="float"), "Float"),
    (parameter(maximum=3), "maximum"),
    (TEN | {"parameters": [{"name": "x", "type": "Choice"}]}, "values"),
    (TEN | {"parameters": [{"name": "x", "type": "Int", "min": 1}]}, "needs min and max"),
    (TEN | {"parameters": [X, X]}, "two parameters have the same name"),
    (TEN | {"parameters": [X | {"name": f"x{n}"} for n in range(65)]}, "at most 64 items"),
    ({"search": None}, "the search has no end"),
    (parameter() | sampler("Grid"), "a Grid needs a step on every Float"),
    (sampler("TPE") | {"objectives": None}, "learns from results"),
    ({"budget": {"trials": 50_001}}, "less than or equal to 50000"),
    ({"budget": {"duration": "2 hours"}}, "must be a duration above zero"),
    ({"timeouts": {"run": "0s"}}, "must be a duration above zero"),
    ({"parallelism": 0}, "greater than or equal to 1"),
    ({"parameterFormat": "--{name}"}, "must hold {value}"),
    ({"objectives": [{"metric": "loss=", "direction": "Minimize"}]}, "printable text with no ="),
    ({"objectives": None, "timeouts": {"progress": "1m"}}, "timeouts.progress waits for reports"),
    ({"metrics": {"patterns": [{"metric": "f1", "regex": "(.)"}]}}, "must name an objective's"),
    (rule(retries=1), "a rule needs something to match"),
    (rule(reason="Error"), "a rule needs something to do"),
    (rule(reason="Preempted", retries=1), "must be one of Diverged, Error"),
    (rule(reason="Error", failOnMatch=True), "failOnMatch needs logPattern"),
    (rule(reason="OutOfMemory", retries=1, memoryFactor=2), "memoryFactor and maxMemory"),
    (rule(reason="OutOfMemory", retries=1, memoryFactor=2, maxMemory="8"), "such as 512Mi"),
    (rule(reason="Error", retries=0, avoidNode=True), "needs retries of at least 1"),
    (rule(reason="TimedOut", retries=1, timeoutFactor=2, maxTimeout="1h"), "needs timeouts.run"),
    (parameter(confidence="High"), "confidence needs a prior"),
    (parameter(prior=1.5) | sampler("Sobol"), "remove the priors"),
    (parameter(when={"parameter": "y", "values": [1]}), "must name another parameter"),
    (sampler("CMAES") | {"parameters": [CHOICE]}, "CMAES takes one objective"),
    (sampler("PriorBand"), "PriorBand needs a scheduler"),
    (scheduled() | {"fidelity": None}, "a scheduler needs spec.fidelity"),
    (scheduled(fidelity={"min": 4}), "only one rung"),
    (scheduled(fidelity={"min": 10}), "min must not be above max"),
    (scheduled(scheduler={"name": "MedianStopping", "eta": 2}), "remove eta"),
    (scheduled("PBT") | STORE, "PBT needs an interval"),
    (scheduled(scheduler={"name": "ASHA", "population": 4}), "only PBT takes"),
    (scheduled(scheduler=PBT), "PBT starts trials from the files of others"),
    (scheduled(scheduler=PBT | {"interval": 9}) | STORE, "2 to 1000 generations"),
    (scheduled(scheduler=PBT, fidelity={"max": 3001}) | STORE, "2 to 1000 generations"),
    (scheduled(scheduler=PBT, sampler={"name": "Grid"}) | STORE, "the first generation"),
    (scheduled(scheduler=PBT) | STORE | {"budget": {"patience": 5}}, "remove budget.patience"),
    (scheduled(scheduler=PBT, confirm={}) | STORE, "remove search.confirm"),
    (sampler("Random", confirm={}) | objectives("a", "b"), "picks one winner"),
    (sampler("Random", confirm={}) | {"objectives": []}, "picks one winner"),
    ({"checkpoints": {"claimName": "store", "copyImage": "busybox"}}, "only PBT copies"),
    (scheduled(repeats=2), "the only scheduler for repeats is ASHA with no spec.fidelity"),
    (scheduled("MedianStopping") | objectives("a", "b"), "exactly one objective"),
    ({"constraints": [{"metric": "ms"}]}, "a constraint needs min, max or both"),
    ({"constraints": [{"metric": "ms", "min": 2, "max": 1}]}, "min must not be above max"),
    ({"constraints": [{"metric": "ms", "max": 1}], "objectives": []}, "add an objective"),
    (scheduled() | {"budget": {"fidelity": 8}}, "enough to train one trial"),
    ({"budget": {"fidelity": 8}}, "budget.fidelity needs spec.fidelity"),
    (objectives("a", "a"), "two objectives have the same metric"),
    (objectives("a", "b", target=1), "a target needs a single objective"),
    (sampler("Random", repeats=3), "must be a multiple of search.repeats"),
    (scheduled("Hyperband", repeats=2) | {"fidelity": None}, "the only scheduler for repeats"),
    (scheduled(repeats=11) | {"fidelity": None}, "must be at least search.repeats"),
    (sampler("PriorBand", repeats=2, scheduler={"name": "ASHA"}), "PriorBand needs spec.fidelity"),
    (sampler("Random", repeats=2) | {"parameters": None}, "repeats needs parameters"),
    ({"name": "x" * 49}, "at most 48"),
    ({"checkpoints": {}}, "exactly one of claimName and url"),
    ({"checkpoints": {"claimName": "c", "url": "s3://b"}}, "exactly one of claimName and url"),
    ({"checkpoints": {"url": "bucket/prefix"}}, "must be like s3://bucket/prefix"),
    ({"checkpoints": {"url": "s3://key:secret@b/p"}}, "with no password"),
    ({"checkpoints": {"url": "s3://b/p*"}}, "must be like s3://bucket/prefix"),
    ({"name": "a.b"}, "at most 48 lower-case letters, digits and dashes"),
]
REFUSED = [(manifest(**spec), message) for spec, message in REFUSALS]
