"""Each feature as a Python program uses it. A function takes a size, and gives the work to time."""

from collections.abc import Callable

import nextbest as nb
from bench.work import samples
from bench.work.samples import RANDOM
from nextbest import offline
from nextbest.coverage.detection import read_boxes

Work = Callable[[], int]
READER = {"age": 31, "city": "city 7"}


def _names(size: int) -> list[str]:
    return [f"item {at}" for at in range(size)]


def _rounds(job, ask: Callable, outcome: Callable = lambda _, lucky: lucky) -> Work:
    """Asks and tells, of which one in twenty is lucky."""

    def work() -> int:
        for lucky in (RANDOM.random(1_000) < 0.05).tolist():
            choice = ask()
            job.tell(choice, outcome(choice, lucky))
        return 1_000

    return work


def _whole(call: Callable[[], object]) -> Work:
    def work() -> int:
        call()
        return 1

    return work


def bandit(size: int) -> Work:
    job = nb.Bandit(_names(size), seed=0)
    return _rounds(job, lambda: job.ask(READER))


def slate(size: int) -> Work:
    job = nb.Bandit(_names(size), seed=0)
    return _rounds(job, lambda: job.ask_slate(READER, size=3), lambda _, lucky: [0, lucky, 0])


def experiment(size: int) -> Work:
    job = nb.Experiment(_names(size), seed=0)
    return _rounds(job, job.ask)


def auction(size: int) -> Work:
    job = nb.Auction(dict.fromkeys(_names(size), 1), seed=0)
    return _rounds(job, job.ask)


def page(size: int) -> Work:
    job = nb.FrontPage(seed=0)
    job.add(samples.articles(size).to_dicts())
    return _rounds(job, lambda: job.ask(READER), lambda page, lucky: page.action[:lucky])


def question(size: int) -> Work:
    model = nb.DiagnosisModel.from_arrays(RANDOM.beta(0.4, 0.8, (size, 200)))

    def work() -> int:
        case, asked = nb.Diagnosis(model), 0
        while not case.done:
            case.tell(case.ask(), bool(RANDOM.random() < 0.3))
            asked += 1
        return asked

    return work


def fit(size: int) -> Work:
    table = samples.cases(size)
    return _whole(lambda: nb.DiagnosisModel.fit(table, "y"))


def train(size: int) -> Work:
    table = samples.log(size)
    return _whole(lambda: offline.train(table))


def evaluate(size: int) -> Work:
    table = samples.log(size)
    policies = {"trained": offline.train(samples.log(10_000))}
    return _whole(lambda: offline.evaluate(table, policies))


def labels(size: int) -> Work:
    rows = samples.pool(size).drop("label").to_numpy()

    def label() -> None:
        job = nb.Labelling(rows)
        for _ in range(5):
            for choice in job.ask_batch(10):
                job.tell(choice, bool(rows[choice.action, :2].sum() > 0))

    return _whole(label)


def seeds(size: int) -> Work:
    table = samples.edges(size)
    return _whole(lambda: nb.Campaign(nb.Network(table, 0.03)).ask_batch(20))


def detections(size: int) -> Work:
    found = read_boxes(samples.boxes(size))

    def review() -> None:
        job = nb.Detection(nb.VoteGraph.from_boxes(found))
        for turn in range(100):
            job.tell(job.ask(), turn % 2 == 0)

    return _whole(review)


def stories(size: int) -> Work:
    articles = samples.articles(size).to_dicts()
    return _whole(lambda: nb.FrontPage(seed=0).add(articles))


CALLS: dict[str, tuple[Callable[[int], Work], int]] = {
    "a bandit's ask and tell, by items": (bandit, 20),
    "a slate of three, by items": (slate, 20),
    "an experiment's visitor, by arms": (experiment, 5),
    "an auction's slot, by ads": (auction, 20),
    "a front page, by articles": (page, 1_000),
    "a question among 200 tests, by causes": (question, 100),
    "fitting a diagnosis, by cases": (fit, 2_000),
    "training from a log, by rows": (train, 100_000),
    "evaluating a bandit on a log, by rows": (evaluate, 100_000),
    "five batches of ten labels, by rows": (labels, 10_000),
    "twenty seeds, by edges": (seeds, 100_000),
    "a hundred detections, by boxes": (detections, 2_000),
    "adding articles, by articles": (stories, 2_000),
}
