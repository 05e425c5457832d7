"""The evidence for a detector's candidates (Chen, section 5.1.2)."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import msgspec
import numpy as np

from nextbest.core import values
from nextbest.core.choice import Name
from nextbest.core.errors import InputError, show
from nextbest.core.files import PathLike
from nextbest.core.kernels import Floats, Ints
from nextbest.core.saving import stored
from nextbest.coverage import limits
from nextbest.coverage.detection import box_votes
from nextbest.coverage.detection.actdet import Votes
from nextbest.coverage.detection.boxes import Box, checked
from nextbest.coverage.detection.images import locate
from nextbest.greedy.items import Items

_HEAVIEST = 1e100


class GraphState(msgspec.Struct):
    """A vote graph in a saved file. The first four arrays have an entry for each vote."""

    voters: Ints
    candidates: Ints
    clusters: Ints
    weights: Floats
    names: list[Name]
    priors: Floats
    kinds: Ints
    boxes: list[Box]


class VoteGraph:
    """Weighted votes for candidates.

    Args:
        votes: Each is (voter, candidate, weight) or (voter, candidate, weight, cluster). A
            rejection discounts every vote in a cluster that voted for the candidate. By default
            each voter's votes are a cluster.
        priors: The chance that each candidate is real. The default is a half.
        kinds: Groups of candidates that look alike, by candidate. Kinds that are often rejected
            are asked about later.
    """

    def __init__(
        self,
        votes: Iterable[Sequence[Any]],
        *,
        priors: Mapping[Name, float] | None = None,
        kinds: Mapping[Name, Name] | None = None,
    ) -> None:
        rows = [_vote(vote) for vote in votes]
        if not rows:
            raise InputError("there are no votes")
        voters, candidates, weights, clusters = zip(*rows, strict=True)
        names = Items("candidate", list(dict.fromkeys(candidates)))
        chances = np.full(len(names), 0.5)
        for name, prior in (priors or {}).items():
            chances[names.find(name)] = values.number(f"the prior of {show(name)}", prior, 0, 1)
        groups = {names.find(k): values.name("a kind", kind) for k, kind in (kinds or {}).items()}
        self._store(
            GraphState(
                box_votes.numbered(voters),
                box_votes.numbered(candidates),
                box_votes.numbered(clusters),
                np.array(weights),
                list(names.names),
                chances,
                box_votes.numbered(groups.get(at, (at,)) for at in range(len(names))),
                [],
            )
        )

    @classmethod
    def from_boxes(cls, boxes: Iterable[Box], images: PathLike | None = None) -> Self:
        """Candidates from scored boxes, best taken before any non-maximum suppression.

        With the folder of `images`, boxes are checked against them and grouped by colour too.
        """
        by_score = sorted(map(checked, boxes), key=lambda box: box.score)
        named = {box.name: box for box in by_score}
        kept = list(named.values())
        if not kept:
            raise InputError("there are no boxes")
        files = None if images is None else locate((box.image for box in kept), images)
        voters, candidates, weights = box_votes.patch_votes(kept)
        priors, kinds = box_votes.strengths(kept), box_votes.look_alikes(kept, files)
        return cls._restore(
            GraphState(voters, candidates, voters, weights, list(named), priors, kinds, kept)
        )

    @classmethod
    def _restore(cls, state: GraphState) -> Self:
        graph = cls.__new__(cls)
        graph._store(state)
        return graph

    def _store(self, state: GraphState) -> None:
        count, size = len(values.names("candidates", state.names)), state.weights.size
        limits.VOTES.check(size)
        self._state, self.candidates = state, Items("candidate", state.names)
        self.boxes: dict[Name, Box] = {box.name: checked(box) for box in state.boxes}
        self.priors = stored("priors", state.priors, np.float64, (count,), 0, 1)
        self.kinds = stored("kinds", state.kinds, np.int64, (count,), 0, count)
        order = np.argsort(
            stored("voters", state.voters, np.int64, (size,), 0, size), kind="stable"
        )
        candidates = stored("candidates", state.candidates, np.int64, (size,), 0, count - 1)[order]
        clusters = stored("clusters", state.clusters, np.int64, (size,), 0, size)[order]
        pairs = np.sort(candidates * (size + 1) + state.voters[order])
        if len(twice := pairs[1:][np.diff(pairs) == 0]):
            name = state.names[twice[0] // (size + 1)]
            raise InputError(f"one voter votes twice for {show(name)}: add the weights up")
        pairs = np.sort(candidates * (size + 1) + clusters)
        owners, own = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], size + 1)
        self.votes = Votes(
            state.voters[order].astype(np.int32),
            clusters.astype(np.int32),
            stored("weights", state.weights, np.float64, (size,), 0, _HEAVIEST)[order],
            _starts(state.voters, 0),
            _starts(candidates, count),
            np.argsort(candidates, kind="stable"),
            _starts(owners, count),
            own.astype(np.int32),
        )


def _starts(groups: Ints, count: int) -> Ints:
    return np.concatenate([[0], np.cumsum(np.bincount(groups, minlength=count))])


def _vote(vote: Any) -> tuple[Name, Name, float, Any]:
    if not isinstance(vote, (list, tuple)) or len(vote) not in (3, 4):
        raise InputError(
            f"a vote is a voter, a candidate, a weight and perhaps a cluster: {show(vote)}"
        )
    voter, candidate = values.name("a voter", vote[0]), values.name("a candidate", vote[1])
    weight = values.number(f"the vote of {voter!r} for {candidate!r}", vote[2], 0, _HEAVIEST)
    return voter, candidate, weight, values.name("a cluster", vote[3]) if vote[3:] else (voter,)
