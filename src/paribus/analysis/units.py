"""From trials to the units that statistics are done on: a case, or a case with one model."""

from dataclasses import dataclass

import numpy as np

from paribus.analysis.columns import Columns
from paribus.analysis.labels import Floats, Ints, Labels
from paribus.contract import Metric
from paribus.errors import InputError, unknown_name


@dataclass
class Units:
    """A metric's numerator and denominator in each unit, with repeats averaged. `ids` ascend."""

    ids: Ints
    of: Floats
    per: Floats
    repeats: Ints

    def at(self, positions: Ints) -> "Units":
        return Units(
            self.ids[positions], self.of[positions], self.per[positions], self.repeats[positions]
        )


class Design:
    """A run's columns, and which of its units are related."""

    def __init__(self, columns: Columns, cluster: str | None) -> None:
        self.columns = columns
        self._model_count = max(1, len(columns.models))
        self._counted = {view: columns.counted(view) for view in (False, True)}
        self._case_clusters: Ints | None = None
        self._by_model = cluster != "none"
        if cluster != "none":
            codes = (columns.cases.cluster if cluster in (None, "model") else self.tag(cluster))[1]
            alone = codes.max(initial=0) + 1 + np.arange(len(codes))
            if codes.any() or self._model_count > 1:
                self._case_clusters = np.where(codes == 0, alone, codes)

    def tag(self, name: str | None) -> tuple[Labels, Ints]:
        """A tag's code for each case. The cases' own cluster counts as a tag."""
        cases = self.columns.cases
        known = {"cluster": cases.cluster} if cases.cluster[1].any() else {}
        known |= cases.tags
        if name not in known:
            models = ["model"] if self.columns.header.models else []
            raise InputError(unknown_name("tag", str(name), [*known, *models]))
        return known[name]

    def values(self, terms: tuple[str, ...], rows: Ints, if_failed: bool = False) -> Floats:
        """The sum of terms in each row; NaN where a row does not count or lacks one."""
        known = self.columns.terms_if_failed if if_failed else self.columns.terms
        total = np.where(self._counted[if_failed][rows], 0.0, np.nan)
        for term in terms:
            total += known[term][rows]
        return total

    def units(self, metric: Metric, rows: Ints, if_failed: bool = False) -> Units:
        of = self.values(metric.of, rows, if_failed) * metric.scale
        per = self.values(metric.per, rows, if_failed) if metric.per else np.ones(len(rows))
        known = ~np.isnan(of + per)
        rows = rows[known]
        unit = self.columns.case[rows] * self._model_count + self.columns.model[rows]
        if (np.diff(unit) > 0).all():
            return Units(unit, of[known], per[known], np.ones(len(unit), dtype=np.intp))
        ids, inverse, repeats = np.unique(unit, return_inverse=True, return_counts=True)
        of, per = (np.bincount(inverse, part[known]) / repeats for part in (of, per))
        return Units(ids, of, per, repeats)

    def groupings(self, unit_ids: Ints) -> list[Ints]:
        case, model = np.divmod(unit_ids, self._model_count)
        groupings = [] if self._case_clusters is None else [self._case_clusters[case]]
        if self._by_model and len(model) and model.min() != model.max():
            groupings.append(model)
        return groupings
