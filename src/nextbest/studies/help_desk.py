"""A simulated help desk, with the thesis's stakes."""

from functools import lru_cache

import numpy as np

from nextbest.core.kernels import Floats
from nextbest.diagnosis import Diagnosis, Regions
from nextbest.diagnosis.regions import GIVE_UP
from nextbest.studies.job import generator

Shape = tuple[int, int]  # Causes and symptoms.
FULL, TINY = (1_100, 950), (40, 36)
WRONG, MOST_QUESTIONS = -19.0, 50
STAKES = (
    "As in the thesis, a customer opens with one symptom, and a right answer is worth 1, giving up "
    f"0 and a wrong answer {WRONG:g}. A case has at most {MOST_QUESTIONS} questions."
)
TABLE = (
    "Causes fall into topics of about 20. Each has two general symptoms, three of its topic and "
    "one of any kind, with chances from 50% to 100%, and never shows another."
)


@lru_cache(maxsize=1)
def symptoms(shape: Shape, seed: int) -> Floats:
    """Causes x symptoms: the chance of each."""
    (causes, count), random = shape, generator(seed, 1)
    general, *topics = np.array_split(np.arange(count), 1 + causes // 20)
    table = np.zeros(shape)
    for cause, row in enumerate(table):
        for pool, size in ((general, 2), (topics[cause % len(topics)], 3), (np.arange(count), 1)):
            row[random.choice(pool, size, replace=False)] = random.uniform(0.5, 1, size)
    return table


def decisions(causes: int) -> Regions:
    """Name a cause, or give up."""
    return Regions.from_utilities(np.where(np.eye(causes), 1.0, WRONG), give_up=0.0)


def serve(case: Diagnosis, table: Floats, cause: int, random: np.random.Generator) -> list[float]:
    """Question one customer: (questions, utility)."""
    shown = random.random(table.shape[1]) < table[cause]
    opening = int(random.choice(len(shown), p=table[cause] / table[cause].sum()))
    case.volunteer({opening: True})
    while not case.done:
        question = case.ask()
        case.tell(question, bool(shown[question.action]))
    best = case.result().best
    return [len(case.answers) - 1, 0.0 if best == GIVE_UP else 1.0 if best == cause else WRONG]
