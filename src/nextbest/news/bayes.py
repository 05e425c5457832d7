"""Complement naive Bayes, online (Rennie, Shih, Teevan and Karger, "Tackling the Poor Assumptions
of Naive Bayes Text Classifiers")."""

import math

import msgspec
import numpy as np

from nextbest.core.kernels import Codes, Floats, Ints, Singles, kernel
from nextbest.core.saving import stored
from nextbest.news.words import COLUMNS

SMOOTHING = 0.8
_FAINT = 1e-3  # A count below this is forgotten.


@kernel
def _scores(counts: Singles, totals: Floats, known: int, columns: Codes) -> Floats:
    """For each section, how badly all the other sections together explain the known words."""
    scores, met = np.zeros(len(totals)), 0
    for column in columns:
        everywhere = 0.0
        for section in range(len(totals)):
            everywhere += counts[column, section]
        if everywhere > 0.0:
            met += 1
            for section in range(len(totals)):
                scores[section] -= math.log(everywhere - counts[column, section] + SMOOTHING)
    if met:
        scores += met * np.log(np.maximum(totals.sum() - totals, 0.0) + SMOOTHING * max(known, 1))
    return scores


@kernel
def _count(counts: Singles, totals: Floats, columns: Codes, section: int, amount: float) -> int:
    """Add to a section's counts. Returns the change in the number of known words."""
    change = 0
    for column in columns:
        change -= counts[column].sum() > 0
        before = counts[column, section]
        counts[column, section] = before + amount if before + amount > _FAINT else 0.0
        totals[section] += counts[column, section] - before
        change += counts[column].sum() > 0
    return change


class SavedBayes(msgspec.Struct):
    """The counts that are not 0, with their columns and sections, and each section's total."""

    cells: Ints
    counts: Singles
    totals: Floats


class Bayes:
    """Counts of each column in each section. Sections are numbers."""

    def __init__(self, saved: SavedBayes | None = None, sections: int = 0) -> None:
        self._counts, self._totals, self._known = np.zeros((COLUMNS, 0), np.float32), np.zeros(0), 0
        if saved is not None:
            self._widen(len(saved.totals[:sections]))
            self._totals = stored("totals", saved.totals, np.float64, self._totals.shape, -1, 1e18)
            cells = stored("cells", saved.cells, np.int64, (2, None), 0, COLUMNS - 1)
            self._put(cells, stored("counts", saved.counts, np.float32, cells.shape[1:], 0, 1e18))

    def _widen(self, sections: int) -> None:
        if sections > self._counts.shape[1]:
            saved = self.state()
            self._counts = np.zeros((COLUMNS, -(-sections // 4) * 4), np.float32)
            self._put(saved.cells, saved.counts)
        self._totals = np.append(self._totals, np.zeros(sections - len(self._totals)))

    def _put(self, cells: Ints, counts: Singles) -> None:
        self._counts[cells[0], cells[1]] = counts
        self._known = int(np.count_nonzero(np.diff(cells[0, counts > 0], prepend=-1)))

    def taught(self) -> list[int]:
        """The sections that it has examples of."""
        return [at for at, total in enumerate(self._totals.tolist()) if total > _FAINT]

    def predict(self, columns: Codes) -> tuple[int | None, float]:
        """The likeliest section and its lead over the next, or None with nothing to go on."""
        if len(taught := self.taught()) < 2:
            return None, 0.0
        every = _scores(self._counts, self._totals, self._known, columns).tolist()
        scores = [every[at] for at in taught]
        *_, second, first = sorted(scores)
        if not any(scores):
            return None, 0.0
        return taught[scores.index(first)], (first - second) / math.sqrt(len(columns))

    def learn(self, columns: Codes, section: int, amount: float) -> None:
        """Count an example, or with an amount of -1 take it back."""
        if section >= len(self._totals):
            self._widen(section + 1)
        self._known += _count(self._counts, self._totals, columns, section, amount)

    def shrink(self, share: float) -> None:
        """Give every example so far less weight."""
        saved = self.state()
        counts = np.where(saved.counts * share > _FAINT, saved.counts * share, 0)
        self._totals = np.bincount(saved.cells[1], counts, len(self._totals)).astype(float)
        self._put(saved.cells, counts)

    def state(self) -> SavedBayes:
        """Everything needed to resume."""
        flat = np.flatnonzero(self._counts.ravel() > 0)
        cells = np.array(divmod(flat, max(self._counts.shape[1], 1)))
        return SavedBayes(cells, self._counts.ravel()[flat], self._totals)
