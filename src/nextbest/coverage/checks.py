"""The core battery, for a labelling method."""

import numpy as np

from nextbest.core import checks
from nextbest.coverage.labelling import Labelling, Method


def check(method: str | Method = "auto") -> None:
    """Raise `CheckError` if a labelling method breaks a promise of the ask and tell loop."""
    rows = np.random.default_rng(0).normal(size=(40, 3))
    checks.run(
        checks.Subject(
            make=lambda seed: Labelling(rows, method=method, samples=100, seed=seed),
            outcome=lambda choice, _: int(rows[choice.action, 0] > 0),
            rival_outcome=lambda choice, _: int(rows[choice.action, 0] <= 0),
            bad_outcomes=[float("nan"), 0.5, [1], ""],
            parts=lambda: {} if isinstance(method, str) else {"method": method},
            steps=16,
        )
    )
