"""HEBO and SMAC, with their default settings. The project does not install them."""

import logging
from collections import deque
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.search.searchers import Result, Searchable
from sweeplet.search import Choice, Dimension, Int, Space


class HEBO:
    """Proposes a batch for all the workers, since it cannot be told of running trials.

    It has no conditions either, and so also chooses values for inactive parameters.
    """

    def search(
        self, problem: Searchable, *, evaluations: int, workers: int, seed: int
    ) -> Iterator[Result]:
        np.random.seed(seed)
        import_module("torch").manual_seed(seed)
        space = import_module("hebo.design_space.design_space").DesignSpace()
        space.parse([self._declare(dimension) for dimension in problem.space().dimensions])
        optimizer = import_module("hebo.optimizers.hebo").HEBO(space, scramble_seed=seed)
        for done in range(0, evaluations, workers):
            batch = optimizer.suggest(min(workers, evaluations - done))
            results = [_train(problem, values, seed) for values in batch.to_dict("records")]
            optimizer.observe(batch, np.array([[result.loss] for result in results]))
            yield from results

    def _declare(self, d: Dimension) -> dict[str, Any]:
        if isinstance(d, Choice):
            return {"name": d.name, "type": "cat", "categories": list(range(d.count))}
        plain, log = ("int", "pow_int") if isinstance(d, Int) else ("num", "pow")
        return {"name": d.name, "type": log if d.log else plain, "lb": d.low, "ub": d.high}


class SMAC:
    """Its facade for hyperparameters, whose model is a random forest."""

    def search(
        self, problem: Searchable, *, evaluations: int, workers: int, seed: int
    ) -> Iterator[Result]:
        smac, value = import_module("smac"), import_module("smac.runhistory").TrialValue
        with TemporaryDirectory() as folder:
            scenario = smac.Scenario(
                self._declare(problem.space()),
                deterministic=True,
                n_trials=evaluations,
                seed=seed,
                output_directory=Path(folder),
            )
            optimizer = smac.HyperparameterOptimizationFacade(
                scenario, lambda config, seed: 0.0, logging_level=logging.ERROR
            )
            running: deque[Any] = deque()
            for done in range(evaluations):
                while len(running) < min(workers, evaluations - done):
                    running.append(optimizer.ask())
                trial = running.popleft()
                result = _train(problem, dict(trial.config), seed)
                optimizer.tell(trial, value(cost=result.loss), save=False)
                yield result

    def _declare(self, space: Space) -> Any:
        spaces, by_name = import_module("ConfigSpace"), {d.name: d for d in space.dimensions}
        declared = spaces.ConfigurationSpace()
        for d in space.dimensions:
            if isinstance(d, Choice):
                declared.add(spaces.Categorical(d.name, list(range(d.count))))
            else:
                kind = spaces.Integer if isinstance(d, Int) else spaces.Float
                declared.add(kind(d.name, (d.low, d.high), log=d.log))
            if d.when:
                parent = by_name[d.when.parameter]
                values = [
                    parent.index(v) if isinstance(parent, Choice) else v for v in d.when.values
                ]
                declared.add(spaces.InCondition(declared[d.name], declared[parent.name], values))
        return declared


def _train(problem: Searchable, values: dict[str, Any], seed: int) -> Result:
    """Train a peer's point fully. It gives a Choice as an index, and may round beyond a bound."""

    def convert(d: Dimension) -> Any:
        if isinstance(d, Choice):
            return d.at(int(values[d.name]))
        return d.typed(min(max(values[d.name], d.low), d.high))

    point, top = problem.space().build(convert), problem.fidelities[1]
    return Result(point, top, problem.loss(point, top, seed))
