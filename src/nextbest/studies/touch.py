"""A robot feels for a box until one push is sure to hit its button. Lengths are in centimetres."""

from functools import lru_cache
from itertools import product

import numpy as np

from nextbest.core.kernels import Floats, Ints
from nextbest.diagnosis import DiagnosisModel, Regions
from nextbest.studies.claims import PLOT, Claim, less, means, within
from nextbest.studies.job import Findings, Job, Panel, by_method, generator
from nextbest.studies.questioning import EXACT, VOI_NOTE, Exact, averaged

SPREAD = (2.5, 2.5, 2.5, np.radians(7.5))
HALF, BUTTON = np.array([18.0, 25.0, 15.0]), np.array([-18.0, 15.0, 0.0])
REACH, STEP, READINGS = 2.5, 2.0, 8
CORES = 3  # Each process holds the table of poses, at nearly 2 GB.
GRID = 25  # Pushes that barely overlap, so that HEC can run.


def _turned(vectors: Floats, angles: Floats) -> Floats:
    x, y, z = np.broadcast_to(vectors, (len(angles), 3)).T
    cos, sin = np.cos(angles), np.sin(angles)
    return np.column_stack([cos * x - sin * y, sin * x + cos * y, z])


def contact(poses: Floats, start: Floats, heading: Floats) -> Floats:
    """How far a straight move goes before it meets the box in each pose, or infinity."""
    origin, along = _turned(start - poses[:, :3], -poses[:, 3]), _turned(heading, -poses[:, 3])
    along = np.where(along == 0, 1e-12, along)
    near, far = np.sort([(-HALF - origin) / along, (HALF - origin) / along], axis=0)
    return np.where(near.max(axis=1) <= far.min(axis=1), near.max(axis=1), np.inf)


@lru_cache(maxsize=1)
def _world(count: int, moves: int, seed: int) -> tuple[DiagnosisModel, Ints, Floats]:
    """The model, each pose's reading for each move, and its button's place from the front."""
    random = generator(seed, 1)
    poses, readings = random.normal(0, SPREAD, (count, 4)), np.empty((count, moves), np.int64)
    for move in range(moves):
        outward = np.array([[-1.0, 0, 0], [0, 1, 0], [0, -1, 0], [0, 0, 1]])[move % 4]
        aim = np.where(outward, outward, random.uniform(-0.9, 0.9, 3)) * HALF
        heading = random.normal(-outward, 0.15)
        heading /= np.linalg.norm(heading)
        past = contact(poses, aim - 50 * heading, heading) - 50 + random.uniform(-1, 1) * STEP / 2
        readings[:, move] = (past / STEP + READINGS / 2).clip(0, READINGS - 1)
    model = DiagnosisModel.from_arrays(np.eye(READINGS)[readings])
    return model, readings, (poses[:, :3] + _turned(BUTTON, poses[:, 3]))[:, 1:]


@lru_cache(maxsize=1)
def _exact(count: int, moves: int, pushes: int, seed: int) -> Exact:
    model, readings, buttons = _world(count, moves, seed)
    if pushes == GRID:
        aims = BUTTON[1:] + REACH * 2**0.5 * np.array([*product(range(-2, 3), repeat=2)])
    else:
        aims = generator(seed, 2).permutation(buttons)[:pushes]
    return Exact(model, readings, Regions.from_distance(buttons, aims, REACH), seed)


def trial(setting: tuple[int, int, int, str], seed: int, run: int) -> float:
    count, moves, pushes, method = setting
    if method == "HEC" and pushes != GRID:
        return np.nan
    pose = int(generator(seed, 3, run).integers(count))
    return _exact(count, moves, pushes, seed).questions(method, pose)


def run(job: Job) -> Findings:
    count, moves = job.by_size((200, 20), (20_000, 100), (20_000, 250))
    pushes, runs = job.by_size(((10, 20), 3), ((50, 200), 20), ((50, 100, 200, 400), 300))
    found = job.repeat(trial, product([count], [moves], (*pushes, GRID), EXACT), runs, cores=CORES)
    asked = by_method({(key[3], key[2]): each for key, each in found.items()})
    grid = {method: each[:, -1] for method, each in asked.items()}
    sampled = {method: each[:, :-1] for method, each in asked.items() if method != "HEC"}
    mean, hec = averaged(sampled), grid["HEC"].mean()
    claims = [
        less("DiRECt needs fewer touches than EC2 and GBS.", PLOT, mean, "DiRECt", ("EC2", "GBS")),
        Claim(
            "Myopic VoI is comparable: within 10% of DiRECt.",
            PLOT,
            means(mean, "VoI", "DiRECt"),
            within((mean["VoI"] - mean["DiRECt"]) / mean["DiRECt"].mean(), -0.1, 0.1),
        ),
        Claim(
            "On a grid of 25 pushes, DiRECt is within 10% of HEC.",
            PLOT,
            means(grid, "DiRECt", "HEC"),
            within((grid["DiRECt"] - grid["HEC"]) / hec, -0.1, 0.1),
        ),
        less("There it needs fewer touches than VoI.", PLOT, grid, "DiRECt", "VoI"),
    ]
    setup = [
        f"The robot and the object are simulated, with {count:,} poses and {moves} straight "
        "moves. The thesis simulates 20,000 and 250, and also ran a real robot.",
        "As there, poses vary by 2.5 cm on each axis and by 7.5 degrees. The rest is our own: a "
        f"box of 36 x 50 x 30 cm, contact read in {READINGS} steps of {STEP:g} cm, and a push that "
        f"works within {REACH} cm of the button. A pose that no push suits calls for giving up.",
        f"Each point has {runs} runs, and findings average over the numbers of pushes. A run ends "
        "when one decision suits every pose that fits, or no move parts them. The thesis also "
        "varies the number of moves, which is not rerun.",
        VOI_NOTE,
    ]
    panels = [
        Panel("Random pushes", "touches", sampled, "pushes to choose from", pushes, log="x"),
        Panel("A grid of 25 pushes", "touches", grid),
    ]
    return Findings(claims, panels, setup)
