"""BatchGreedy on sampled separators (Chen, Algorithm 9).

Separators are grouped by the labels they give to the batch so far, and the next row is the one that
leaves the smallest sum of squared group sizes. Every gain about halves with each pick, which
defeats lazy evaluation, so all rows are scored at once in vectorised passes.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nextbest.core.kernels import Floats, Ints, Singles, vector_kernel
from nextbest.coverage import limits
from nextbest.coverage.labelling.hit_and_run import sample_separators
from nextbest.coverage.labelling.pool import Pool
from nextbest.greedy.batch import Batch, Pick

Votes = NDArray[np.uint8]

_SCORES = 2**18  # Held at a time, so that they stay in the processor's cache.
_MOST_VOTES = 2**27  # Past this, only the rows nearest the boundary are candidates.
_STEPS = 2  # Of the sampler, between kept separators.
_FEW_LABELS, _EARLY_ROWS = 10, 2_000  # Before there is a boundary to trust, look widely.
_SHORTLIST = 4  # Candidates for each place in the batch.
_SMALLEST_GROUP = 3  # Below this mean size, groups are too small to tell rows apart.


@vector_kernel
def _winners(scores: Singles, votes: Votes) -> None:
    """Scores are separators x classes x rows, against a class 0 that scores 0."""
    best = np.empty(scores.shape[2], np.float32)
    for separator in range(len(scores)):
        vote, score = votes[separator], scores[separator, 0]
        for row in range(len(best)):
            best[row], vote[row] = max(score[row], np.float32(0.0)), score[row] > 0.0
        for rival in range(1, scores.shape[1]):
            score, code = scores[separator, rival], np.uint8(rival + 1)
            for row in range(len(best)):
                vote[row] = code if score[row] > best[row] else vote[row]
                best[row] = max(best[row], score[row])


def votes_of(separators: Singles, rows: Singles) -> Votes:
    """The class that each separator gives each row: separators x rows."""
    count, classes, width = separators.shape
    weights, columns = separators[:, 1:] - separators[:, :1], np.ascontiguousarray(rows.T)
    votes = np.empty((count, len(rows)), np.uint8)
    block = max(8, _SCORES // (len(rows) * (classes - 1)))
    for first in range(0, count, block):
        scores = weights[first : first + block].reshape(-1, width) @ columns
        _winners(scores.reshape(-1, classes - 1, len(rows)), votes[first : first + block])
    return votes


@vector_kernel
def squared_sizes(votes: Votes, order: Ints, sizes: Ints, classes: int) -> Floats:
    """For each row, the sum of squared group sizes once it splits the groups.

    `order` lists the separators group by group.
    """
    rows, first = votes.shape[1], 0
    total, tally = np.zeros(rows), np.zeros((classes, rows), np.uint16)
    for size in sizes:
        for separator in order[first : first + size]:
            vote = votes[separator]
            for each in range(1, classes):
                count, code = tally[each], np.uint8(each)
                for row in range(rows):
                    count[row] += vote[row] == code
        first += size
        rest = tally[0]
        for row in range(rows):
            rest[row] = size
        for each in range(classes - 1, -1, -1):
            count = tally[each]
            for row in range(rows):
                total[row] += float(count[row]) ** 2
            if each > 0:
                for row in range(rows):
                    rest[row] -= count[row]
                    count[row] = 0
    return total


def duels_of(separators: Singles, rows: Singles, pairs: Ints) -> Votes:
    """Whether each separator puts the first of a row's pair of classes above the second."""
    votes = np.empty((len(separators), len(rows)), np.uint8)
    for first, second in np.unique(pairs, axis=0):
        which = (pairs == (first, second)).all(axis=1)
        votes[:, which] = (separators[:, first] - separators[:, second]) @ rows[which].T > 0
    return votes


def _posterior(pool: Pool, chosen: Ints) -> tuple[Singles, Singles]:
    """Sampled separators, and the chosen rows in the same coordinates."""
    known, rows, start = pool.rows[pool.labelled], pool.rows[chosen], pool.weights
    if len(known) + len(rows) < rows.shape[1]:  # Directions that no row uses change no vote.
        basis = np.linalg.qr(np.vstack([known, rows]).T)[0]
        known, rows, start = known @ basis, rows @ basis, start @ basis
    limits.SEPARATOR_WEIGHTS.check(pool.samples * start.size)
    generator = pool.generator()
    return sample_separators(
        known, pool.labels, start, pool.samples, pool.noise, _STEPS, generator
    ), rows


def _shortlist(pool: Pool, batch: Batch, wanted: int) -> Ints:
    """The rows nearest the boundary, less copies, of which one row's could fill the whole list."""
    nearest = pool.nearest(np.flatnonzero(batch.free), 100 * wanted)
    seen, fresh = {pool.rows[row].tobytes() for row in (*pool.labelled, *batch.pending)}, []
    for row in nearest:
        if (content := pool.rows[row].tobytes()) not in seen:
            seen.add(content)
            fresh.append(row)
            if len(fresh) == wanted:
                break
    return np.array(fresh) if fresh else nearest[:wanted]


@dataclass(frozen=True)
class BatchGreedy:
    """With `focused`, only rows near the boundary compete, each between its two likeliest classes.

    Unfocused, the rows that split many classes at once win, and those tend to be outliers.
    """

    focused: bool

    def picks(self, pool: Pool, batch: Batch) -> Iterator[Pick]:
        """Rows that split the sampled separators most evenly, given the pending ones."""
        while True:
            chosen, votes = self._votes(pool, batch)
            groups, waiting = np.zeros(pool.samples, np.int64), list(range(len(batch.pending)))
            classes = int(votes.max()) + 1
            while (free := batch.free[chosen]).any():
                for at in waiting:
                    split = groups * classes + votes[:, at]
                    groups = (np.cumsum(np.bincount(split) > 0) - 1)[split]
                    if (np.bincount(groups) ** 2).sum() < _SMALLEST_GROUP * pool.samples:
                        groups = votes[:, at].astype(np.int64)
                sizes = np.bincount(groups)
                order = np.argsort(groups.astype(np.uint16), kind="stable")  # By radix.
                left = squared_sizes(votes, order, sizes, classes)
                gains = ((sizes**2).sum() - left) / pool.samples**2
                waiting = [int(np.where(free, gains / batch.prices[chosen], -1.0).argmax())]
                yield Pick(int(chosen[waiting[0]]), float(gains[waiting[0]]))

    def _votes(self, pool: Pool, batch: Batch) -> tuple[Ints, Votes]:
        """The pending rows and then the candidates, with the votes on them."""
        free, most = np.flatnonzero(batch.free), _MOST_VOTES // pool.samples
        near = self.focused and pool.classes > 1 and len(pool.labels) >= _FEW_LABELS
        if near:
            rows = _shortlist(pool, batch, min(most, _SHORTLIST * max(10, batch.size)))
        elif self.focused:
            rows = pool.generator().permutation(free)[: min(most, max(_EARLY_ROWS, batch.size))]
        else:
            rows = pool.nearest(free, most)
        chosen = np.concatenate([batch.pending, rows]).astype(int)
        if not near:
            return chosen, votes_of(*_posterior(pool, chosen))
        pairs = np.argsort(pool.chances[:, chosen], axis=0, kind="stable")[-2:].T
        return chosen, duels_of(*_posterior(pool, chosen), pairs)
