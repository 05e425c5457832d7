"""Drawing a page that keeps the rules, with the exact chance of each article in each position.

Lanes are ranked as the items of a slate are, and each lane then gives one of its articles.
"""

import numpy as np

from nextbest.bandits.rankings import draw_members, draw_ranking
from nextbest.bandits.slates import capped
from nextbest.core.kernels import Floats, Ints, Stream, kernel
from nextbest.news.rules import Shortlist


@kernel
def _deal(wishes: Floats, sources: Ints, lanes: Ints) -> Ints:
    """Each article's lane. A source's best articles go to different lanes, so all can be shown."""
    first, dealt, lane_of = np.cumsum(lanes) - lanes, np.zeros_like(lanes), np.empty_like(sources)
    worth = np.zeros(len(sources))
    for position in range(len(wishes)):
        worth += wishes[position] / (position + 1)
    for article in np.argsort(-worth, kind="mergesort"):
        source = sources[article]
        lane_of[article] = first[source] + dealt[source] % lanes[source]
        dealt[source] += 1
    return lane_of


@kernel
def _chances(wishes: Floats, lane_of: Ints, room: Floats, floor: float) -> tuple[Floats, Floats]:
    """The chances, by position, of each article and of each lane."""
    size, count = len(wishes), np.bincount(lane_of).astype(np.float64)
    even, room = floor * capped(count, room, float(size)) / size, room.copy()
    by_article, by_lane = np.empty_like(wishes), np.empty((size, len(room)))
    for position in range(size):
        weights = wishes[position] + 1e-100
        heft = np.bincount(lane_of, weights).astype(np.float64)
        shares = capped(heft, room, 1.0)
        room = np.maximum(room - shares, 0.0)
        by_lane[position] = (1.0 - floor) * shares + even
        for article, lane in enumerate(lane_of):
            learned = (1.0 - floor) * shares[lane] * (weights[article] / heft[lane])
            by_article[position, article] = learned + even[lane] / count[lane]
    return by_article, by_lane


class Layout:
    """The distribution of one visitor's page. `wishes` is what it would be with no rules."""

    def __init__(self, shortlist: Shortlist, wishes: Floats, floor: float) -> None:
        self._lane_of = _deal(wishes, shortlist.sources, shortlist.lanes)
        self.chances, self._by_lane = _chances(wishes, self._lane_of, shortlist.room, floor)
        """positions x articles"""

    def draw(self, stream: Stream) -> tuple[Ints, float]:
        """The articles in order, and the chance of that very page."""
        ranking, chance = draw_ranking(self._by_lane, stream)
        picks, within = draw_members(self.chances, self._lane_of, ranking, stream)
        return picks, min(max(chance * within, 1e-300), 1.0)
