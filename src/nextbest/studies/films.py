"""Which kind of film a person wants, from which of two they prefer."""

from functools import lru_cache, partial
from itertools import product
from typing import Any

import numpy as np

from nextbest.core.errors import InputError
from nextbest.core.kernels import Floats, Ints
from nextbest.diagnosis import DiagnosisModel, Regions
from nextbest.diagnosis.regions import distances
from nextbest.runner.places import one_thread
from nextbest.studies import film_space
from nextbest.studies.claims import PLOT, Claim, figure, less, rarer
from nextbest.studies.job import Findings, Job, Panel, by_method, generator
from nextbest.studies.questioning import EXACT, NOISY, VOI_NOTE, Exact, averaged, errors

OVERLAPS, HEC_MOST = (1, 2, 3, 4, 5, 6), 3
KINDS, NOISY_KINDS, SHOWN = 12, 20, 200


def _films(job: Job) -> film_space.Films:
    with one_thread():
        if job.data is not None:
            return film_space.read(job.data, job.titles)
        count = job.by_size(60, film_space.FILMS, film_space.FILMS)
        return film_space.simulated(generator(job.seed, 1), count)


def _centres(points: Floats, count: int) -> Floats:
    from sklearn.cluster import KMeans

    if len(np.unique(points.round(9), axis=0)) < count:
        raise InputError(f"the ratings must tell at least {count} films apart")
    with one_thread():
        centres: Floats = KMeans(count, n_init=3, random_state=0).fit(points).cluster_centers_
    return centres


@lru_cache(maxsize=1)
def _world(packed: bytes, seed: int) -> tuple[Floats, Floats]:
    """The points, and films x pairs: how much nearer the first is.

    As in the thesis, random pairs are kept if they part some films, until all are apart.
    """
    points = np.frombuffer(packed).reshape(-1, film_space.DIMENSIONS)
    apart, random = distances(points, points), generator(seed, 2)
    groups: Ints = np.zeros(len(points), np.int64)
    leads = []
    for first, second in random.integers(len(points), size=(20_000, 2)):
        lead = apart[second] - apart[first]
        parted = np.unique(2 * groups + (lead > 0), return_inverse=True)[1]
        if parted.max() > groups.max():
            groups = parted
            leads.append(lead)
        if groups.max() + 1 == len(points):
            break
    return points, np.array(leads).T


@lru_cache(maxsize=1)
def _exact(packed: bytes, seed: int, overlap: int) -> Exact:
    points, leads = _world(packed, seed)
    regions = Regions.from_centroids(points, _centres(points, KINDS), overlap)
    return Exact(DiagnosisModel.from_arrays(1.0 * (leads > 0)), 1 * (leads > 0), regions, seed)


@lru_cache(maxsize=1)
def _noisy(packed: bytes, seed: int, sharpness: int) -> tuple[DiagnosisModel, Floats, Any]:
    points, leads = _world(packed, seed)
    kinds = distances(points, _centres(points, NOISY_KINDS)).argmin(axis=1).tolist()
    first = (1 + np.tanh(sharpness * leads / 2)) / 2
    return DiagnosisModel.from_arrays(first, decisions=kinds), first, kinds


def exact_trial(packed: bytes, setting: tuple[int, str], seed: int, run: int) -> float:
    overlap, method = setting
    if method == "HEC" and overlap > HEC_MOST:
        return np.nan
    film = int(generator(seed, 3, run).integers(len(_world(packed, seed)[0])))
    return _exact(packed, seed, overlap).questions(method, film)


def noisy_trial(packed: bytes, setting: tuple[int, int, str], seed: int, run: int) -> Floats:
    steps, sharpness, method = setting
    (model, first, kinds), random = _noisy(packed, seed, sharpness), generator(seed, 4, run)
    film = random.integers(len(first))
    return errors(model, method, random.random(first.shape[1]) < first[film], kinds[film], steps)


def run(job: Job) -> Findings:
    films, steps = _films(job), job.by_size(15, 20, 30)
    exact_runs, noisy_runs = job.by_size((3, 3), (30, 60), (300, 1_000))
    packed = np.ascontiguousarray(films.points).tobytes()
    found = job.repeat(partial(exact_trial, packed), product(OVERLAPS, EXACT), exact_runs)
    asked = by_method({(method, at): each for (at, method), each in found.items()})
    settings = [*product([steps], [10], NOISY), (steps, 100, "ECED"), (steps, 3, "ECED")]
    noisy = job.repeat(partial(noisy_trial, packed), settings, noisy_runs)
    wrong = {method: noisy[steps, 10, method] for method in NOISY}
    by_noise = {f"sharpness {each}": noisy[steps, each, "ECED"] for each in (100, 10, 3)}
    sharp, others = by_noise["sharpness 100"], list(NOISY)[1:]
    claims = [
        less(
            "Without noise, DiRECt needs fewer questions than VoI, EC2 and GBS.",
            PLOT,
            averaged(asked),
            "DiRECt",
            ("VoI", "EC2", "GBS"),
        ),
        less(
            "With noise, ECED errs less than every baseline.", PLOT, averaged(wrong), "ECED", others
        ),
        less("EC2-Bayes errs more than ECED.", PLOT, averaged(wrong), "ECED", "EC2-Bayes"),
        Claim(
            "At sharpness 100, ECED errs in under 1% of cases by 15 questions.",
            "0 error with about 12 tests",
            f"error {figure(sharp[:, 11].mean())} at 12, and {figure(sharp[:, 14].mean())} at 15",
            rarer(sharp[:, 14], 0.01),
        ),
    ]
    source = f"The ratings are from {job.data}" if job.data else "The ratings are simulated"
    setup = [
        f"{source}, in place of MovieLens 100k. The people who choose are simulated, as in the "
        "thesis.",
        f"{len(films.names):,} films are placed in 10 dimensions by SVD, and "
        f"{_world(packed, job.seed)[1].shape[1]} random pairs tell them apart (the thesis has "
        f"about 100). There are {KINDS} kinds without noise and {NOISY_KINDS} with it.",
        "A noisy choice has log-odds of the sharpness, 10 unless stated, times the difference in "
        "distance. The thesis gives no unit of distance: ours is the mean between two films.",
        f"There are {exact_runs} runs without noise and {noisy_runs:,} with it, where the thesis "
        f"has 1,000. HEC stops at {HEC_MOST} kinds for each film, to save time. Findings average "
        f"the questions over the overlaps, and the error over the first {steps} questions.",
        VOI_NOTE,
    ]
    counts = range(1, steps + 1)
    panels = [
        Panel("Without noise", "questions", asked, "kinds for each film", OVERLAPS),
        Panel("With noise", "chance of the wrong kind", wrong, "questions", counts),
        Panel("ECED by noise", "chance of the wrong kind", by_noise, "questions", counts),
    ]
    return Findings(claims, panels, setup)


def for_a_person(job: Job) -> tuple[DiagnosisModel, str]:
    """The model to question someone with, and what to tell them first."""
    names, points = (each[:SHOWN] for each in _films(job))
    kinds = distances(points, _centres(np.asarray(points), KINDS)).argmin(axis=1)
    examples = [" or ".join(map(str, np.array(names)[kinds == kind][:2])) for kind in kinds]
    model = DiagnosisModel.from_comparisons(
        points, list(names), decisions=[f"films like {each}" for each in examples]
    )
    made_up = "" if job.data else "These films are simulated: --data takes real ratings. "
    return model, f"{made_up}Keep one mood in mind, and pick the film that suits it better."
