"""Troubleshooting from a poor table, which each solved case improves."""

from itertools import product

import numpy as np

from nextbest.core.kernels import Floats
from nextbest.diagnosis import Diagnosis, DiagnosisModel
from nextbest.studies import help_desk
from nextbest.studies.claims import PLOT, Claim, less, means, within
from nextbest.studies.job import Findings, Job, Panel, generator, run_seed

SAMPLING, GREEDY, STATIC, KNOWN = "posterior sampling", "posterior mean", "static", "true table"
METHODS = (SAMPLING, GREEDY, STATIC, KNOWN)
PAST, STAGES, SKEW = 2, 5, 1.3
CONFIDENCE = 0.999  # At 95% an answer only breaks even, so the true table would not be the best.


def trial(setting: tuple[help_desk.Shape, int, str], seed: int, run: int) -> Floats:
    """Stages x (questions, utility)."""
    shape, customers, method = setting
    table, random = help_desk.symptoms(shape, seed), generator(seed, 2, run)
    demand = random.permutation(np.arange(1.0, len(table) + 1) ** -SKEW)
    demand /= demand.sum()
    guess = (random.binomial(PAST, table) + table.mean(axis=0) / 2 + 1e-6) / (PAST + 0.5)
    model = DiagnosisModel.from_arrays(
        table if method == KNOWN else guess,
        demand,
        help_desk.decisions(len(table)),
        strength=PAST + 0.5,
    )
    served = []
    for at, cause in enumerate(random.choice(len(table), customers, p=demand).tolist()):
        case = Diagnosis(
            model,
            "online-voi" if method == SAMPLING else "auto",
            CONFIDENCE,
            budget=help_desk.MOST_QUESTIONS,
            seed=run_seed(seed, run),
        )
        served.append(help_desk.serve(case, table, cause, generator(seed, 3, run, at)))
        if method in (SAMPLING, GREEDY):
            case.resolve(cause)
    stages: Floats = np.reshape(served, (STAGES, -1, 2)).mean(axis=1)
    return stages


def run(job: Job) -> Findings:
    shape = job.by_size(help_desk.TINY, help_desk.FULL, help_desk.FULL)
    customers, runs = job.by_size((10, 2), (40, 2), (300, 6))
    found = job.repeat(trial, product([shape], [customers], METHODS), runs)
    asked, worth = ({key[2]: each[..., at] for key, each in found.items()} for at in range(2))
    late = {method: each[:, -2:].mean(axis=1) for method, each in worth.items()}
    cost = {method: each.mean(axis=1) for method, each in asked.items()}
    claims = [
        Claim(
            "With learning, the utility comes within 0.1 of that with the true table.",
            PLOT,
            means(late, STATIC, SAMPLING, KNOWN),
            within(late[SAMPLING] - late[KNOWN], low=-0.1),
        ),
        less("Learning raises the utility above the first table's.", PLOT, late, STATIC, SAMPLING),
        less(
            "Posterior sampling asks fewer questions than trusting the estimate.",
            PLOT,
            cost,
            SAMPLING,
            GREEDY,
        ),
    ]
    setup = [
        f"The table of {shape[0]:,} causes and {shape[1]} symptoms is simulated, in place of the "
        "thesis's private one from a contact centre. So are the customers.",
        help_desk.TABLE,
        help_desk.STAKES,
        f"Each of {runs} runs has {customers} customers, where the thesis has 100,000. So that "
        "causes recur all the same, demand is not even: the k-th commonest has the weight "
        f"k^-{SKEW}, which every method is told. The first table rests on {PAST} cases of each.",
        "All methods ask by information gain, where the thesis uses EC2, and the posterior mean "
        "stands for its MAP estimate. EC2 is compared with other scores offline only.",
        f"A case ends at {CONFIDENCE:.1%} confidence, and utility is judged on the last two fifths "
        "of the customers.",
    ]
    served = [customers * (stage + 1) // STAGES for stage in range(STAGES)]
    panels = [
        Panel("Questions in each stage", "questions", asked, "customers so far", served),
        Panel("Utility in each stage", "utility", worth, "customers so far", served),
    ]
    return Findings(claims, panels, setup)
