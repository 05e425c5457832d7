"""Sorting articles into sections, and following a change in what the sections mean.

Old labels lose weight slowly. When accuracy drops, a rival starts from nothing, and takes over only
if it goes on to predict better. A false alarm, or a new section, therefore costs no knowledge.
"""

from collections.abc import Iterable

import msgspec

from nextbest.core import values
from nextbest.core.errors import InputError, show, unknown
from nextbest.core.kernels import Codes
from nextbest.news import articles, limits
from nextbest.news.bayes import Bayes, SavedBayes
from nextbest.news.drift import SavedWatch, Watch

_AGEING, _EVERY = 0.9, 4_096  # Labels shrink to this share of their weight after this many more.
_LEAD = 10  # The rival takes over once it has been right this many more times over some stretch.
_TRIAL = 2_048  # It is given up after this many checks.


class SavedSections(msgspec.Struct):
    """What `Sections` saves."""

    names: list[str]
    counts: tuple[int, int, int, int]
    model: SavedBayes
    rival: SavedBayes | None
    watch: SavedWatch


def _name(section: object) -> str:
    name = articles.label("section", section)
    if name is None:
        raise InputError("section must not be blank")
    return name


class Sections:
    """The sections' names, their classifier, and its record."""

    def __init__(self, names: Iterable[str] | None) -> None:
        self.names: list[str] = []
        self.watch, self.fixed = Watch(), False
        self.labels = self._lead = self._trial_ends = self._last = 0
        self._places: dict[str, int] = {}
        self._alike: dict[str, int] = {}
        self._model = Bayes()
        self._rival: Bayes | None = None
        if names is not None:
            self._enrol(values.names("sections", names))
            self.fixed = True

    def named(self, section: object) -> str:
        """A section in its first spelling. One that there can be no place for is refused."""
        name = _name(section)
        if (place := self._place(name)) is not None:
            return self.names[place]
        if self.fixed:
            raise unknown("section", name, self.names)
        limits.SECTIONS.check(len(self.names) + 1, f"section {show(name)}")
        return name

    def _enrol(self, sections: Iterable[object]) -> None:
        """Listed sections may differ in width alone, though a new label never makes such a pair."""
        for name in map(_name, sections):
            limits.SECTIONS.check(len(self.names) + 1, f"section {show(name)}")
            if self._places.setdefault(values.caseless(name), len(self.names)) < len(self.names):
                raise InputError(f"sections holds {show(name)} twice")
            self._alike.setdefault(values.fold(name), len(self.names))
            self.names.append(name)

    def _place(self, name: str) -> int | None:
        place = self._places.get(values.caseless(name))
        return self._alike.get(values.fold(name)) if place is None else place

    def predict(self, columns: Codes) -> tuple[str | None, float]:
        """The likeliest section and its lead over the next, or None with nothing to go on."""
        section, lead = self._model.predict(columns)
        return None if section is None else self.names[section], lead

    def learn(self, columns: Codes, name: str, check: bool) -> None:
        """Learn a `named` label. A `check` is one that was not picked for being hard or wrong."""
        if values.caseless(name) not in self._places:
            self._enrol([name])
        section = self._places[values.caseless(name)]
        if check and len(self._model.taught()) > 1:
            self._check(columns, section)
        self._teach(columns, section, 1.0)
        self.labels += 1
        if self.labels % _EVERY == 0:
            self._model.shrink(_AGEING)

    def unlearn(self, columns: Codes, name: str) -> None:
        """Take back a label that was wrong."""
        self._teach(columns, self._places[values.caseless(name)], -1.0)

    def _teach(self, columns: Codes, section: int, amount: float) -> None:
        for model in filter(None, (self._model, self._rival)):
            model.learn(columns, section, amount)

    def _check(self, columns: Codes, section: int) -> None:
        right = self._model.predict(columns)[0] == section
        # In a run of one section, as from a sorted file, knowing only that section would win.
        if self._rival and section != self._last:
            self._lead = max(self._lead + (self._rival.predict(columns)[0] == section) - right, 0)
            if self._lead >= _LEAD:
                self._model, self._rival = self._rival, None
        self._last = section
        if self.watch.record(right):
            self._rival, self._lead, self._trial_ends = Bayes(), 0, self.watch.checks + _TRIAL
        elif self.watch.checks >= self._trial_ends:
            self._rival = None

    def state(self) -> SavedSections:
        """Everything needed to resume."""
        counts = self.labels, self._lead, self._trial_ends, self._last
        rival = self._rival.state() if self._rival else None
        return SavedSections(self.names, counts, self._model.state(), rival, self.watch.state())

    def resume(self, saved: SavedSections) -> None:
        """Take up a `state`."""
        if not self.fixed:
            self._enrol(saved.names)
        self.labels, self._lead, self._trial_ends, self._last = saved.counts
        values.whole("labels", self.labels)
        self._model, self.watch = Bayes(saved.model, len(self.names)), Watch(saved.watch)
        self._rival = Bayes(saved.rival, len(self.names)) if saved.rival else None
