"""The same work as an expert would write it in NumPy, in single precision."""

import time

import numpy as np

from bench.measure import peak_megabytes, seconds_each
from bench.work import diagnosis_cases as cases


def _entropy(p: np.ndarray) -> np.ndarray:
    return -(p * np.log(p) + (1 - p) * np.log(1 - p))


def table_question(kind: str) -> float:
    p_yes, answers = cases.troubleshooting(kind)
    table = p_yes.astype(np.float32)
    noise, columns = _entropy(table), table.T.copy()

    opening: list[int] = []  # Like nextbest, it works out the first question only once.

    def work() -> int:
        count = 0
        for row in answers:
            belief, asked = np.full(len(table), 1 / len(table), np.float32), []
            while belief.max() < 0.95 and len(asked) < len(row):
                if asked or not opening:
                    gains = _entropy(belief @ table) - belief @ noise
                    gains[asked] = -1
                    opening[1:] = [gains.argmax()]
                asked.append(test := opening[-1 if asked else 0])
                belief *= columns[test] if row[test] else 1 - columns[test]
                belief /= belief.sum()
                belief[belief < 1e-25] = 0  # Subnormal numbers would slow it down.
            count += len(asked)
        return count

    return 1e3 * seconds_each(work)


def pairs() -> dict[str, float]:
    start, points = time.process_time(), cases.films()
    squares = (points**2).sum(axis=1)
    apart = np.sqrt(np.maximum(squares[:, None] + squares - 2 * points @ points.T, 0))
    logs = (-2 * apart).astype(np.float32)
    odds, belief = np.exp(logs), np.full(len(points), 1 / len(points), np.float32)
    best, mean_logs = 0.0, logs @ belief
    for first in range(len(points)):
        for second in range(first + 1, len(points), 64):  # Chunks that stay in cache.
            block = slice(second, second + 64)
            total = odds[block] + odds[first]
            share = odds[first] / total
            chance = share @ belief
            share *= logs[first] - logs[block]
            noise = np.log(total, out=total) @ belief - mean_logs[block] - share @ belief
            best = max(best, (_entropy(chance) - noise).max())
    return {"seconds": time.process_time() - start, "megabytes": peak_megabytes()}


def _colours(inside: np.ndarray) -> np.ndarray:
    meets, colour = inside.T @ inside > 0, np.full(inside.shape[1], -1)
    for region in np.argsort(-meets.sum(axis=1), kind="stable"):
        colour[region] = np.setdiff1d(np.arange(len(colour)), colour[meets[region]])[0]
    return (colour == np.arange(colour.max() + 1)[:, None]).astype(np.float32)


def direct_question() -> float:
    """DiRECt as matrix products over the hypotheses that are left."""
    answers, inside, truths = cases.poses()
    patterns, group = np.unique(np.packbits(inside, axis=1), axis=0, return_inverse=True)
    order = np.argsort(group)
    holds = np.unpackbits(patterns, axis=1, count=inside.shape[1]).astype(np.float32)
    colours = _colours(holds)
    coloured, hits = holds @ colours.T, np.hstack([answers, ~answers]).astype(np.float32)

    def best(left: np.ndarray) -> int | None:
        groups, firsts = np.unique(group[left], return_index=True)
        regions = holds[groups]
        if regions.all(axis=0).any():
            return None
        masses = np.add.reduceat(hits[left], firsts) / np.float32(len(left))
        chances = masses.sum(axis=0)
        squares = colours @ (regions.T @ masses) ** 2 + (1 - coloured[groups]).T @ masses**2
        logs = np.log(chances + 1e-30) + np.log(np.maximum(chances**2 - squares, 1e-30)).sum(axis=0)
        test = np.logaddexp(*np.split(logs, 2)).argmin()
        return test if np.ptp(hits[left, test]) else None

    opening = best(order)

    def work() -> int:
        count = 0
        for truth in truths:
            left, test = order, opening
            while test is not None:
                left, count = left[answers[left, test] == answers[truth, test]], count + 1
                test = best(left)
        return count

    return 1e3 * seconds_each(work)
