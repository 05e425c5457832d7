"""nextbest's diagnosis, through its public interface."""

import tempfile
import time

import numpy as np

import nextbest as nb
from bench.measure import peak_megabytes, seconds_each
from bench.work import diagnosis_cases as cases


def _whole_cases(model: nb.DiagnosisModel, answers: np.ndarray, **settings: object) -> float:
    rows = answers.tolist()

    def work() -> int:
        asked = 0
        for row in rows:
            case = nb.Diagnosis(model, **settings)
            while not case.done:
                question = case.ask()
                case.tell(question, row[question.action])
                asked += 1
        return asked

    return 1e3 * seconds_each(work)


def table_question(kind: str) -> float:
    p_yes, answers = cases.troubleshooting(kind)
    return _whole_cases(nb.DiagnosisModel.from_arrays(p_yes), answers)


def direct_question() -> float:
    answers, inside, truths = cases.poses()
    model = nb.DiagnosisModel.from_arrays(answers, decisions=inside)
    return _whole_cases(model, answers[truths], method="direct", target_confidence=1)


def network_question(name: str) -> float:
    """Five questions, each given its first answer. Every peer does the same."""
    with tempfile.TemporaryDirectory() as folder:
        model = nb.DiagnosisModel.from_bif(cases.network_file(name, folder))

    def work() -> int:
        case = nb.Diagnosis(model, target_confidence=1)
        for _ in range(5):
            question = case.ask()
            case.tell(question, question.options[0])
        return 5

    return 1e3 * seconds_each(work)


def pairs() -> dict[str, float]:
    nb.Diagnosis(nb.DiagnosisModel.from_comparisons(cases.films()[:9])).ask()
    start = time.process_time()
    nb.Diagnosis(nb.DiagnosisModel.from_comparisons(cases.films(), sharpness=2)).ask()
    return {"seconds": time.process_time() - start, "megabytes": peak_megabytes()}
