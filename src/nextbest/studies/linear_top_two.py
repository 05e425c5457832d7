"""Whether linear Top Two finds the best design, which the talk leaves as an open problem."""

import numpy as np

from nextbest.core.kernels import Floats
from nextbest.experiments import LinearTopTwo
from nextbest.studies.claims import Claim, figure, less, within
from nextbest.studies.job import Findings, Job, Panel, generator
from nextbest.studies.top_two import GAUSSIAN, one_run

ARMS, ANSWERS, FEATURES = 10, 12, 4
MARGIN, NEAR = 0.1, 0.95


def instance(seed: int, run: int) -> tuple[Floats, Floats, Floats]:
    """Arms, answers and the true vector, each of length 1."""
    points = generator(seed, 1, run).normal(size=(ARMS + ANSWERS + 1, FEATURES))
    points /= np.linalg.norm(points, axis=1, keepdims=True)
    return points[:ARMS], points[ARMS:-1], points[-1]


def _method(arms: Floats, answers: Floats) -> LinearTopTwo:
    return LinearTopTwo(arms.tolist(), {str(at): row for at, row in enumerate(answers.tolist())})


def efficiency(arms: Floats, answers: Floats, vector: Floats, designs: Floats) -> Floats:
    """Each design's evidence against the hardest rival, as a share of the most possible."""
    from scipy.optimize import minimize

    best = int((answers @ vector).argmax())
    gaps = answers[best] - np.delete(answers, best, axis=0)
    gaps /= (gaps @ vector)[:, None]

    def variances(shares: Floats) -> Floats:
        design = arms.T @ (shares[:, None] * arms)
        found: Floats = np.einsum("ij,ji->i", gaps, np.linalg.solve(design, gaps.T))
        return found

    even = np.full(len(arms), 1 / len(arms))
    unit = variances(even).max()
    solved = minimize(
        lambda point: point[-1],
        np.append(even, 1.0),
        method="SLSQP",
        bounds=[(1e-7, 1)] * (len(arms) + 1),
        constraints=[
            {"type": "eq", "fun": lambda point: point[:-1].sum() - 1},
            {"type": "ineq", "fun": lambda point: point[-1] - variances(point[:-1]) / unit},
        ],
        options={"ftol": 1e-10, "maxiter": 500},
    )
    return np.array([variances(solved.x[:-1]).max() / variances(each).max() for each in designs])


def converge(rounds: tuple[int, ...], seed: int, run: int) -> Floats:
    """The talk's subproblem: the vector is known, since outcomes have next to no noise."""
    arms, answers, vector = instance(seed, run)
    settings = {"method": _method(arms, answers), "stopping": "never", "noise": 1e-9, **GAUSSIAN}
    designs = np.full((len(rounds) + 1, ARMS), 1 / ARMS)
    for design, budget in zip(designs, rounds, strict=False):
        for arm in one_run(arms @ vector, seed, run, budget=budget, **settings).arms:
            design[int(arm.arm)] = arm.traffic
    return efficiency(arms, answers, vector, designs)


def stop(method: str, seed: int, run: int) -> float:
    """Samples to a verdict where the answers are 40 arms."""
    arms = generator(seed, 2, run).normal(size=(40, FEATURES))
    arms /= np.linalg.norm(arms, axis=1, keepdims=True)
    chosen = LinearTopTwo(arms.tolist()) if method == "linear Top Two" else "eb-tc"
    return one_run(arms[:, 0], seed, run, method=chosen, margin=MARGIN, **GAUSSIAN).visitors


def run(job: Job) -> Findings:
    rounds = job.by_size((20, 100), (20, 100, 1_000), (20, 100, 500, 3_000))
    runs = job.by_size(2, 10, 100)
    found = job.repeat(converge, [rounds], runs)[rounds]
    times = job.repeat(stop, ("linear Top Two", "EB-TC without features"), runs)
    shares = {"linear Top Two": found[:, :-1], "uniform": found[:, [-1] * len(rounds)]}
    last = found[:, -2]
    claims = [
        Claim(
            f"The design converges: after {rounds[-1]:,} rounds it is over {NEAR:.0%} efficient.",
            "an open problem, with no experiment",
            f"mean {figure(last.mean())}, least {figure(last.min())}; "
            f"uniform {figure(found[:, -1].mean())}",
            within(last, low=NEAR),
        ),
        less(
            "Using the features stops sooner than ignoring them.",
            "not stated; a check of our own",
            times,
            "linear Top Two",
            "EB-TC without features",
        ),
    ]
    setup = [
        "The instances are simulated and our own: the talk has no linear experiment. A run that "
        "converges is evidence, not a proof.",
        f"For convergence, each of {runs} runs draws {ARMS} arms, {ANSWERS} answers and the known "
        f"vector on the unit sphere in {FEATURES} dimensions. SciPy finds the best design.",
        f"For stopping, 40 such arms are also the answers, with unit noise, a margin of {MARGIN} "
        "and each method's proven threshold at δ = 0.05.",
    ]
    panels = [
        Panel(
            "Convergence", "share of the best design's evidence", shares, "rounds", rounds, log="x"
        ),
        Panel("Stopping time", "samples", times),
    ]
    return Findings(claims, panels, setup)
