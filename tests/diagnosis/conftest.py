import numpy as np
import pytest

import nextbest as nb


@pytest.fixture
def play():
    """Run a case to its end: play(case, answer_to) -> the tests that were asked."""

    def run(case, answer_to):
        asked = []
        while not case.done:
            question = case.ask()
            case.tell(question, answer_to(question.action))
            asked.append(question.action)
        return asked

    return run


@pytest.fixture(scope="session")
def tickets():
    """Simulated support tickets, as columns."""
    random = np.random.default_rng(0)
    cause = random.integers(3, size=400)

    def noisy(values):
        return np.where(random.random(400) < 0.92, cause, random.integers(3, size=400)).choose(
            values
        )

    return {
        "light": noisy(["Green", "Red", "Off"]).tolist(),
        "noisy": noisy([False, True, False]).tolist(),
        "code": noisy([1, 1, 0]).tolist(),
        "heat": (40 + 8 * cause + random.normal(0, 5, 400)).round(1).tolist(),
        "class": cause.choose(["cable", "fan", "power"]).tolist(),
    }


@pytest.fixture
def small():
    p_yes = [[0.9, 0.1, 0.7, 0.5], [0.1, 0.9, 0.7, 0.5], [0.1, 0.1, 0.2, 0.5]]
    return nb.DiagnosisModel.from_arrays(p_yes, prior=[0.5, 0.3, 0.2])
