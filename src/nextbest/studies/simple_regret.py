"""How good the best guess is at any time, against methods that restart on doubling budgets."""

from nextbest.experiments import EbTc
from nextbest.studies.claims import PLOT, less
from nextbest.studies.job import Findings, Job, Panel, generator
from nextbest.studies.top_two import GAUSSIAN, NO_FIGURES, one_run

MEANS = (0.6,) * 2 + (0.4,) * 8
SAMPLES = (100, 250, 500, 750, 1_000)
METHODS = {
    "EB-TC": EbTc(slack=0.1, target=0.5),
    "doubling successive rejects": "doubling-successive-rejects",
    "doubling sequential halving": "doubling-sequential-halving",
    "uniform": "uniform",
}


def trial(method: str, seed: int, run: int) -> list[float]:
    """None of the methods knows the budget, so each shorter run is the start of the longer."""
    means = generator(seed, 1, run).permutation(MEANS)
    settings = {"method": METHODS[method], "stopping": "never", **GAUSSIAN}
    return [one_run(means, seed, run, budget=each, **settings).mean_loss for each in SAMPLES]


def run(job: Job) -> Findings:
    runs = job.by_size(4, 400, 5_000)
    regrets = job.repeat(trial, METHODS, runs)
    last = {method: each[:, -1] for method, each in regrets.items()}
    doubling = [method for method in METHODS if method.startswith("doubling")]
    claims = [
        less(
            "After 1,000 samples, EB-TC has less simple regret than the doubling methods.",
            PLOT,
            last,
            "EB-TC",
            doubling,
        ),
        less("It also has less than uniform sampling.", PLOT, last, "EB-TC", "uniform"),
    ]
    setup = [
        "Outcomes are simulated, as in the talk: ten unit Gaussian arms, two with the mean 0.6 and "
        "eight with 0.4. EB-TC has a slack of 0.1 and gives the leader half.",
        NO_FIGURES,
        f"Each method had {runs:,} runs, with the arms in random order.",
    ]
    panel = Panel("Simple regret", "best mean less the guess's", regrets, "samples", SAMPLES)
    return Findings(claims, [panel], setup)
