"""The guarantees of Chen's thesis, "Near-optimal adaptive information acquisition", as numbers."""

import math
from typing import Any

import numpy as np

from nextbest.core.choice import Report
from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats
from nextbest.core.values import number, whole
from nextbest.diagnosis.methods.direct import colours
from nextbest.diagnosis.methods.hec import edge_size
from nextbest.diagnosis.model import DiagnosisModel
from nextbest.diagnosis.sources.tabulated import Tabulated


class Bounds(Report, frozen=True, kw_only=True):
    """What is proved about the greedy methods on one model."""

    causes: int
    least_prior: float
    colours: int
    hyperedge_size: int
    cost_factors: dict[str, float]
    """by method: its mean cost is at most this times the optimum's; none is known under noise"""
    separability: dict[Any, float]
    """by test: the squared total variation between its two closest different answer rows"""
    least_separability: float
    eced_noise: float | None
    """the least (1 - 2 flip rate)^2, if every test is yes-or-no and flips alike for every cause"""

    def information_share(self, greedy_tests: int, optimal_tests: int, slack: float = 0.1) -> float:
        """Theorem 3.3: the share won of the optimum's bits about the cause, less `slack`."""
        asked, rival = whole("greedy_tests", greedy_tests), whole("optimal_tests", optimal_tests, 1)
        bits = math.log2(max(self.causes, 1 / number("slack", slack, 0, 1, open=True)))
        return -math.expm1(-asked * self.least_separability / (7 * rival * bits))

    def __str__(self) -> str:
        lines = [
            f"{name}: at most {x:.1f} times the optimal cost"
            for name, x in self.cost_factors.items()
        ]
        lines = lines or ["The tests are noisy, so no cost factor holds."]
        return "\n".join([*lines, f"least separability: {self.least_separability:.3g}"])


def _separability(rows: Floats) -> float:
    from scipy.spatial import KDTree

    distinct = np.unique(rows.round(12), axis=0)
    if len(distinct) < 2:
        return 1.0
    return float(KDTree(distinct).query(distinct, k=2, p=1)[0][:, 1].min() / 2) ** 2


def bounds(model: DiagnosisModel) -> Bounds:
    """The bounds for a model that is a table of probabilities."""
    problem = model.problem
    source, regions, tests = problem.source, problem.regions, problem.tests
    if not isinstance(source, Tabulated):
        raise InputError("bounds are known only for a table of probabilities")
    possible = problem.start.weights > 0
    least = float(problem.start.weights[possible].min())
    count, size = int(colours(regions).max()) + 1, edge_size(regions)
    powers = {"hec": size, "direct": 2 * count} | ({} if regions.overlap else {"ec2": 2})
    if not regions.overlap and not regions.grouped:
        powers["gbs"] = 1
    covered = source.table.noise_free and not tests.shared and not tests.dependent
    blocks = np.split(source.likelihood[:, possible], source.offsets[1:-1])
    parts = [_separability(block.T) for block in blocks]
    flips = [block.min(axis=0) for block in blocks]
    symmetric = all(len(b) == 2 and np.ptp(f) < 1e-12 for b, f in zip(blocks, flips, strict=True))
    return Bounds(
        causes=int(possible.sum()),
        least_prior=least,
        colours=count,
        hyperedge_size=size,
        cost_factors={name: 1 - k * math.log(least) for name, k in powers.items() if covered},
        separability={t.name: min(parts[p] for p in tests.parts(at)) for at, t in enumerate(tests)},
        least_separability=min(parts),
        eced_noise=float(min((1 - 2 * f[0]) ** 2 for f in flips)) if symmetric else None,
    )
