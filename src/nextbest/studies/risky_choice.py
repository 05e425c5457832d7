"""Which of six theories describes a person, from their choices between pairs of lotteries."""

from functools import lru_cache
from itertools import product

import numpy as np

from nextbest.diagnosis import DiagnosisModel, Regions
from nextbest.studies import lotteries
from nextbest.studies.claims import PLOT, less
from nextbest.studies.job import Findings, Job, Panel, by_method, generator
from nextbest.studies.questioning import EXACT, NOISY, VOI_NOTE, Exact, averaged, errors

SHARPNESS = 10.0
TOLERANCES = (0.0, 0.02, 0.04, 0.06)


class World:
    """A cause is a theory with its parameters, and a test is a pair of lotteries."""

    def __init__(self, pairs: int, seed: int) -> None:
        self.lotteries = lotteries.draw(generator(seed, 1), 2 * pairs)
        self.theories, worths = zip(*lotteries.worths(*self.lotteries), strict=True)
        self.lead = np.array(worths)[:, :pairs] - np.array(worths)[:, pairs:]
        self.first = 1 / (1 + np.exp(-SHARPNESS * self.lead))
        self.prior = np.array([1 / self.theories.count(each) for each in self.theories])
        self.prior /= self.prior.sum()


world = lru_cache(maxsize=1)(World)


@lru_cache(maxsize=1)
def _model(pairs: int, seed: int, noisy: bool) -> DiagnosisModel:
    made = world(pairs, seed)
    chances = made.first if noisy else 1.0 * (made.lead >= 0)
    return DiagnosisModel.from_arrays(chances, made.prior, made.theories)


@lru_cache(maxsize=1)
def _exact(pairs: int, seed: int, tolerance: float) -> Exact:
    """A theory suits a cause if one of its own differs on at most `tolerance` of the pairs."""
    made = world(pairs, seed)
    answers = (made.lead >= 0).astype(np.int64)
    near = np.array([(answers != row).mean(axis=1) <= tolerance for row in answers])
    members = np.array(made.theories)[:, None] == np.array(list(lotteries.THEORIES))
    return Exact(_model(pairs, seed, False), answers, Regions.from_matrix(near @ members), seed)


def exact_trial(setting: tuple[int, float, str], seed: int, run: int) -> int:
    pairs, tolerance, method = setting
    prior = world(pairs, seed).prior
    cause = generator(seed, 2, run).choice(len(prior), p=prior)
    return _exact(pairs, seed, tolerance).questions(method, cause)


def noisy_trial(setting: tuple[int, int, str], seed: int, run: int) -> np.ndarray:
    pairs, steps, method = setting
    made, random = world(pairs, seed), generator(seed, 3, run)
    cause = random.choice(len(made.prior), p=made.prior)
    answers = random.random(pairs) < made.first[cause]
    return errors(_model(pairs, seed, True), method, answers, made.theories[cause], steps)


def run(job: Job) -> Findings:
    pairs, steps = job.by_size((200, 4), (16_000, 15), (16_000, 30))
    exact_runs, noisy_runs = job.by_size((4, 4), (20, 20), (300, 300))
    found = job.repeat(exact_trial, product([pairs], TOLERANCES, EXACT), exact_runs)
    asked = by_method({(method, at): each for (_, at, method), each in found.items()})
    noisy = job.repeat(noisy_trial, product([pairs], [steps], NOISY), noisy_runs)
    wrong = {method: each for (_, _, method), each in noisy.items()}
    overlapping, rates = averaged(asked, slice(1, None)), averaged(wrong)
    claims = [
        less(
            "Without noise, DiRECt and HEC need fewer questions than GBS and EC2.",
            PLOT,
            overlapping,
            ("DiRECt", "HEC"),
            ("GBS", "EC2"),
        ),
        less("DiRECt needs fewer than VoI and HEC.", PLOT, overlapping, "DiRECt", ("VoI", "HEC")),
        less(
            "With noise, ECED errs less than uncertainty sampling.",
            PLOT,
            rates,
            "ECED",
            "uncertainty sampling",
        ),
        less(
            "EC2-Bayes does about as well as ECED: it errs at most 20% more.",
            PLOT,
            rates,
            "EC2-Bayes",
            "ECED",
            1.2,
        ),
    ]
    setup = [
        f"People and {pairs:,} pairs of lotteries are simulated, as in the thesis. It gives "
        "neither its lotteries nor its grids of parameters, so those are our own.",
        f"The six theories have {len(world(pairs, job.seed).prior)} settings in all. Each values "
        f"a lottery as a sure sum from -1 to 1, and a noisy choice has log-odds of {SHARPNESS:g} "
        "times the difference.",
        f"There are {exact_runs} runs without noise and {noisy_runs} with it, against the thesis's "
        "1,000 with noise. Findings average the questions over the tolerances above 0, and the "
        f"error over the first {steps} questions.",
        VOI_NOTE,
    ]
    panels = [
        Panel("Without noise", "questions", asked, "tolerance", TOLERANCES),
        Panel("With noise", "chance of the wrong theory", wrong, "questions", range(1, steps + 1)),
    ]
    return Findings(claims, panels, setup)


def for_a_person(job: Job) -> tuple[DiagnosisModel, str]:
    """The model to question someone with, and what to tell them first."""
    made = world(16_000, job.seed)
    words = [lotteries.in_words(*each) for each in zip(*made.lotteries, strict=True)]
    questions = {
        at: f"Would you rather have A than B?\n  A: {first}\n  B: {second}"
        for at, (first, second) in enumerate(zip(words[:16_000], words[16_000:], strict=True))
    }
    model = DiagnosisModel.from_arrays(made.first, made.prior, made.theories, questions=questions)
    return model, (
        "No money is at stake. The answer is the nearest of six theories, and its confidence "
        "assumes that one of them describes you."
    )
