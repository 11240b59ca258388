"""Which column holds what, in the tables of Sweeplet, of other tools and of people."""

import re
from collections.abc import Iterator, Mapping, Sequence

from sweeplet.api.spec import ExperimentSpec

_PARAMETER_PREFIXES = ("params.", "config.", "", "param_", "hparams.", "user_attrs_")
_METRIC_PREFIXES = ("metrics.", "summary.", "values_", "", "user_attrs_")
STATE = "state"
_STATES = ("phase", "state", "status", "trial_status")


class Header:
    """One row, taken for the header. `renamed` has the titles that the user gave, by name."""

    def __init__(
        self, cells: Sequence[str], spec: ExperimentSpec, renamed: Mapping[str, str]
    ) -> None:
        self.titles = [cell.strip().removeprefix("'") for cell in cells]
        self._folded, self._spec = [_fold(title) for title in self.titles], spec
        self.repeated: list[str] = []
        """Titles that are wanted, and that several columns have."""
        wanted = {p.name: [x + p.name for x in _PARAMETER_PREFIXES] for p in spec.parameters}
        self.parameters = self._find_all(wanted, renamed)
        wanted = {name: list(self._list_titles(name)) for name in spec.metric_names}
        self.metrics = self._find_all(wanted, renamed)
        taken = {*self.parameters.values(), *self.metrics.values()}
        titles = [renamed[STATE]] if STATE in renamed else _STATES
        states = (self._find([title]) for title in titles if title)
        self.state = next((i for i in states if i is not None and i not in taken), None)
        self.granted = self._find(["fidelity"]) if self._is_ours else None
        """In Sweeplet's own tables, the column of the fidelity that each trial was granted."""
        self.left_out = self._find(["leftOut"]) if self._is_ours else None
        """In Sweeplet's own tables, the column that says why a warm start would not take a row."""
        self.step = self._find(self._list_step_titles(renamed))
        """The column that says how far a run had trained."""

    def __len__(self) -> int:
        return len(self.parameters) + len(self.metrics)

    @property
    def _is_ours(self) -> bool:
        return {"trial", "phase", "value"}.issubset(self._folded)

    def _list_step_titles(self, renamed: Mapping[str, str]) -> list[str]:
        if not self._spec.fidelity:
            return []
        if (name := self._spec.fidelity.name) in renamed:
            return [renamed[name]] if renamed[name] else []
        if self._is_ours:
            return ["step"]
        # What a run reports comes before what it was set to, which it may not have reached.
        prefixes = (*_METRIC_PREFIXES, "train/", "trainer/", *_PARAMETER_PREFIXES)
        singular = name.removesuffix("s")
        return [x + each for x in prefixes for each in (name, singular, f"{singular}s")]

    def _list_titles(self, metric: str) -> Iterator[str]:
        objectives = [objective.metric for objective in self._spec.objectives]
        # In our own tables `value` is the first metric's result, which may not be its last report.
        first = next((title for title in self._folded if title.startswith("metrics_")), None)
        if self._is_ours and first == _fold(f"metrics.{metric}") and metric in objectives:
            yield "value"
        yield from (prefix + metric for prefix in _METRIC_PREFIXES)
        if objectives == [metric] and not self._is_ours:
            yield "value"
        elif metric in objectives and f"values_{len(objectives)}" not in self._folded:
            yield f"values_{objectives.index(metric)}"

    def _find_all(
        self, wanted: Mapping[str, Sequence[str]], renamed: Mapping[str, str]
    ) -> dict[str, int]:
        found = {n: self._find([renamed[n]] if n in renamed else t) for n, t in wanted.items()}
        return {name: index for name, index in found.items() if index is not None}

    def _find(self, titles: Sequence[str]) -> int | None:
        for title in titles:
            for known, wanted in ((self.titles, title), (self._folded, _fold(title))):
                if wanted in known:
                    if known.count(wanted) > 1:
                        self.repeated.append(title)
                    return known.index(wanted)
        return None


def _fold(title: str) -> str:
    """`Val Loss` is `val_loss`, and `params_lr` is `params.lr`."""
    return re.sub(r"[\s./_-]+", "_", title.strip().casefold())
