"""What the studies of diagnosis share: simulated people who answer, and the thesis's baselines."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from nextbest.core.kernels import Flags, Floats, Ints
from nextbest.diagnosis import Diagnosis, DiagnosisModel, Regions
from nextbest.studies.job import generator

EXACT = {
    "DiRECt": "direct",
    "HEC": "hec",
    "VoI": "value-of-information",
    "EC2": "ec2",
    "GBS": "gbs",
}
NOISY = {
    "ECED": "eced",
    "EC2-Bayes": "ec2-bayes",
    "information gain": "information-gain",
    "uncertainty sampling": "cause-information-gain",
    "VoI": "value-of-information",
}
VOI_NOTE = (
    "Where no single answer could change the decision, this library's myopic value of information "
    "(VoI) asks by information gain. That may make it a stronger baseline than the thesis's."
)


def with_regions(model: DiagnosisModel, regions: Regions) -> DiagnosisModel:
    """The same causes and tests with other decisions. The table is shared."""
    return DiagnosisModel(replace(model.problem, regions=regions))


class Exact:
    """Noise-free tests, and decisions that may overlap.

    Args:
        model: Its tests are named 0, 1, and so on.
        answers: Causes x tests.
    """

    def __init__(self, model: DiagnosisModel, answers: Ints, regions: Regions, seed: int) -> None:
        self._answers, self._inside = answers, regions.inside[regions.group_of]
        self._model = with_regions(model, regions)
        # EC2 takes no overlap, so the thesis puts each cause in one of its regions at random.
        drawn = (self._inside * (1 + generator(seed, 9).random(self._inside.shape))).argmax(axis=1)
        self._apart = with_regions(model, Regions.disjoint(regions.names, drawn))

    def questions(self, method: str, cause: int) -> int:
        """How many it takes until one decision suits every cause that fits, whatever the method."""
        model = self._apart if method == "EC2" else self._model
        case, fitting = Diagnosis(model, EXACT[method], 1.0), np.arange(len(self._answers))
        while not (self._inside[fitting].all(axis=0).any() or case.done):
            question = case.ask()
            answer = self._answers[cause, question.action]
            case.tell(question, question.options[answer])
            fitting = fitting[self._answers[fitting, question.action] == answer]
        return len(case.answers)


def errors(model: DiagnosisModel, method: str, answers: Flags, truth: object, steps: int) -> Floats:
    """Whether the best guess is wrong after each question. It stands once a method stops asking."""
    case, wrong = Diagnosis(model, NOISY[method], 1.0), np.empty(steps)
    for step in range(steps):
        if not case.done:
            question = case.ask()
            case.tell(question, bool(answers[question.action]))
        wrong[step] = next(iter(case.probabilities())) != truth
    return wrong


def averaged(samples: Mapping[str, Floats], columns: slice = slice(None)) -> dict[str, Floats]:
    """Each run's mean over the settings."""
    return {method: each[:, columns].mean(axis=1) for method, each in samples.items()}
