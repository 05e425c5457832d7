"""The core's battery of checks, for a diagnosis method."""

import numpy as np

from nextbest.core import checks
from nextbest.diagnosis.case import Diagnosis
from nextbest.diagnosis.methods import Method
from nextbest.diagnosis.model import DiagnosisModel


def check(method: str | Method) -> None:
    """Raise `CheckError` if a method breaks a promise of the ask and tell loop."""
    p_yes = np.random.default_rng(0).uniform(0.3, 0.7, (6, 9))
    model = DiagnosisModel.from_arrays(p_yes, decisions=[0, 0, 1, 2, 3, 4])
    subject = checks.Subject(
        make=lambda seed: Diagnosis(model, method, target_confidence=1, seed=seed),
        outcome=lambda question, step: question.action % 2 == 0,
        rival_outcome=lambda question, step: question.action % 2 == 1,
        bad_outcomes=["perhaps", 2, [True]],
        parts=lambda: {"method": method},
        steps=4,
    )
    checks.run(subject)
