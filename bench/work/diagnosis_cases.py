"""The simulated problems and real files that both sides work on. Only NumPy is needed."""

import gzip
from pathlib import Path

import numpy as np

from bench.measure import DATA


def troubleshooting(kind: str, cases: int = 20) -> tuple[np.ndarray, np.ndarray]:
    """P(yes) for 1,100 causes x 950 tests, and some cases' answers."""
    random, shape = np.random.default_rng(0), (1100, 950)
    if kind == "sparse":  # A cause has a few symptoms of its own.
        p_yes = np.where(random.random(shape) < 0.03, random.uniform(0.5, 0.95, shape), 0.01)
    else:
        p_yes = random.uniform(0.02, 0.98, shape)
    return p_yes, random.random((cases, 950)) < p_yes[random.integers(1100, size=cases)]


def films() -> np.ndarray:
    """1,682 items in ten dimensions."""
    return np.random.default_rng(0).normal(size=(1682, 10))


def poses(cases: int = 3) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """20,000 poses: 250 noise-free tests of each, the 1,000 regions it is in, and some truths."""
    random = np.random.default_rng(0)
    points, centres = random.normal(size=(20_000, 3)), random.normal(size=(1000, 3))
    answers = points @ random.normal(size=(3, 250)) > random.normal(size=250)
    apart = (points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)
    inside = apart <= np.maximum(0.7**2, apart.min(axis=1, keepdims=True))
    return answers, inside, random.integers(20_000, size=cases)


def network_file(name: str, folder: str) -> str:
    """A network, unpacked."""
    path = Path(folder, f"{name}.bif")
    path.write_bytes(gzip.decompress((DATA / f"diagnosis/{name}.bif.gz").read_bytes()))
    return str(path)


def entropy(chances: np.ndarray, axis: int | None = None) -> np.ndarray:
    return -(chances * np.log(chances + 1e-30)).sum(axis)


def information(joint: np.ndarray) -> float:
    """The mutual information between the two axes of a table."""
    return entropy(joint.sum(0)) + entropy(joint.sum(1)) - entropy(joint)


def stated(**bounds: float) -> dict[str, float]:
    """Fixed bounds, to stand where a peer would."""
    return bounds
