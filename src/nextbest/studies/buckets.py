"""EXP4.P, EXP4 and epsilon-greedy on a front page: while learning, and once deployed."""

import numpy as np

from nextbest import offline
from nextbest.bandits import EXP4, EXP4P, Bandit, EpsilonGreedy
from nextbest.bandits.batches import Logged
from nextbest.core.kernels import Floats, Ints
from nextbest.studies.claims import less
from nextbest.studies.job import Findings, Job, Panel, generator

ARTICLES, CANDIDATES, CLUSTERS = 253, 21, 5
READERS, DEPLOYED, STRIDE = 20_000, 100, 10_000
METHODS, BUCKETS = ("EXP4.P", "EXP4", "epsilon-greedy"), ("learning", "deployment")
PUBLISHED = {"learning": (1.0525, 1.0988, 1.3829), "deployment": (1.6512, 1.5309, 1.4290)}


class ByCluster:
    """Epsilon-greedy over the same policies as EXP4: a bandit for each cluster of readers."""

    def __init__(self) -> None:
        self._bandits = [Bandit(method=EpsilonGreedy(), floor=0) for _ in range(CLUSTERS)]

    def replay(self, logged: Logged, clusters: Ints, menu: list[int], gates: Floats) -> Floats:
        """The rewards of the visits on which it draws the logged article, which it then learns."""
        chances = np.array([[*each.probabilities(None, menu).values()] for each in self._bandits])
        matched = gates < chances[clusters, logged.picks]
        for cluster, bandit in enumerate(self._bandits):
            bandit.learner.absorb(logged.take(np.flatnonzero(matched & (clusters == cluster))))
        return logged.rewards[matched]

    def predict(self, clusters: Ints, menu: list[int]) -> Ints:
        """The best-looking article for each reader."""
        return np.array([each.predict([None], menu)[0] for each in self._bandits])[clusters]


def trial(visits: int, seed: int, run: int) -> Floats:
    """Methods x buckets: the click rate, over that of a random article."""
    random = generator(seed, 1, run)
    readers = random.dirichlet(np.full(CLUSTERS, 0.3), READERS)
    liking = random.normal(0, 0.3, ARTICLES) + random.normal(0, 0.3, (CLUSTERS, ARTICLES))
    rates, clusters = readers @ (0.04 * np.exp(liking)), readers.argmax(axis=1)
    kinds = EXP4P(horizon=visits // CANDIDATES), EXP4(horizon=visits // CANDIDATES)
    bandits, greedy = [Bandit(method=kind, floor=0) for kind in kinds], ByCluster()
    clicks, shown, usual = np.zeros((3, 2)), np.zeros((3, 2)), 0.0
    for start in range(0, visits, STRIDE):
        oldest = start * (ARTICLES - CANDIDATES + 1) // visits
        menu, count = list(range(oldest, oldest + CANDIDATES)), min(STRIDE, visits - start)
        who, picks = (
            random.integers(READERS, size=count),
            oldest + random.integers(CANDIDATES, size=count),
        )
        chances = rates[who, picks]
        logged = Logged.of_arrays(readers[who], menu, picks, random.random(count) < chances, None)
        usual += chances.sum() / visits
        sample, best = who[:DEPLOYED], []
        for at, bandit in enumerate(bandits):
            best.append(np.array(bandit.predict(readers[sample], menu)))
            gates = int(random.integers(2**62))
            played = offline.replay(logged, bandit, least_probability=1 / CANDIDATES, seed=gates)
            clicks[at, 0] += (played.mean_reward or 0) * played.matched
            shown[at, 0] += played.matched
        best.append(greedy.predict(clusters[sample], menu))
        rewards = greedy.replay(logged, clusters[who], menu, random.random(count))
        clicks[2, 0], shown[2, 0] = clicks[2, 0] + rewards.sum(), shown[2, 0] + len(rewards)
        clicks[:, 1] += rates[sample, np.array(best)].sum(axis=1)
        shown[:, 1] += len(sample)
    return clicks / shown / usual


def run(job: Job) -> Findings:
    visits, runs = job.by_size((100_000, 2), (3_000_000, 3), (41_000_000, 8))
    found = job.repeat(trial, [visits], runs)[visits]
    learning, deployed = (dict(zip(METHODS, each, strict=True)) for each in found.T)

    def theirs(bucket: str, *order: int) -> str:
        return "; ".join(f"{METHODS[at]} {PUBLISHED[bucket][at]:.4f}" for at in order)

    exp4p, exp4, greedy = METHODS
    claims = [
        less(
            "Deployed, EXP4.P earns the most.",
            theirs("deployment", 1, 2, 0),
            deployed,
            (exp4, greedy),
            exp4p,
        ),
        less(
            "Deployed, EXP4 earns more than epsilon-greedy.",
            theirs("deployment", 2, 1),
            deployed,
            greedy,
            exp4,
        ),
        less(
            "While learning, epsilon-greedy earns the most.",
            theirs("learning", 0, 1, 2),
            learning,
            (exp4p, exp4),
            greedy,
        ),
        less(
            "While learning, EXP4.P earns less than EXP4.",
            theirs("learning", 0, 1),
            learning,
            exp4p,
            exp4,
        ),
    ]
    setup = [
        f"Each of {runs} runs has {visits:,} simulated visits, in place of 41 million to Yahoo's "
        "front page. Only the order of the methods can be compared with the slides.",
        f"As there, {ARTICLES} articles pass through a pool of {CANDIDATES}, and policies map "
        f"{CLUSTERS} clusters of readers to articles. Click rates are near 4%, and vary by about "
        "30% with the article and again with the cluster.",
        "Visits are logged with a random article and replayed, so each method learns from about "
        f"one in {CANDIDATES}. The deployment bucket is each method's greedy choice for "
        f"{DEPLOYED} readers in every {STRIDE:,} visits, scored by the true rates.",
        "Figures are click rates over that of a random article. The slides say only that theirs "
        "are normalised.",
        "EXP4 and EXP4.P use the rates from theory, and find the clusters themselves. "
        "Epsilon-greedy has the library's epsilon of 0.1, is told each reader's main cluster, and "
        f"is updated every {STRIDE:,} visits. The slides give no settings, and none was tuned.",
    ]
    panels = [
        Panel(
            f"The {bucket} bucket",
            "click rate over a random article's",
            samples,
            published={
                (name, ""): value for name, value in zip(METHODS, PUBLISHED[bucket], strict=True)
            },
        )
        for bucket, samples in zip(BUCKETS, (learning, deployed), strict=True)
    ]
    return Findings(claims, panels, setup)
