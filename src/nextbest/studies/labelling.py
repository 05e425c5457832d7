"""Choosing rows to label ten at a time, against one at a time and the usual batch rules."""

from functools import partial
from typing import Any

import numpy as np

from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats
from nextbest.coverage.labelling import Labelling, features
from nextbest.studies.claims import PLOT, Claim, less, means, within
from nextbest.studies.job import Findings, Job, Panel, generator, run_seed
from nextbest.studies.questioning import averaged
from nextbest.tables import read_table

METHODS = {
    "BatchGreedy": ("batch-greedy", 10),
    "one at a time": ("batch-greedy", 1),
    "margin": ("margin", 10),
    "Fisher": ("fisher", 10),
    "random": ("random", 10),
}


def _table(job: Job, least: int) -> tuple[Floats, Any]:
    """Features with a standard deviation of 0.5, as in the thesis, and labels."""
    if job.data is None:
        from sklearn.datasets import load_breast_cancer

        rows, labels = load_breast_cancer(return_X_y=True)
    else:
        table = read_table(job.data, expect=[job.target or "class"])
        title = table.column(*[job.target] if job.target else ["class", "label"])
        labels, classes = table.categories(title, blanks=False)
        if len(classes) != 2 or len(table) <= least:
            raise InputError(
                f"the study needs over {least} rows and two classes in {show(title)}: "
                f"{job.data} has {len(table):,} and {len(classes):,}"
            )
        rows = features.from_table(table, [each for each in table.columns if each != title])[0]
    return 0.5 * features.scaled(rows, *features.scaling(rows)).astype(float), labels


def trial(
    rows: Floats, labels: Any, counts: range, samples: int, method: str, seed: int, run: int
) -> list[float]:
    """The share of all rows that one SVM gets wrong, at each number of labels."""
    from sklearn.svm import SVC

    name, size = METHODS[method]
    settings: dict[str, Any] = {"samples": samples, "noise": 0.1, "scale": False}
    job = Labelling(rows, method=name, seed=run_seed(seed, run), **settings)
    order = generator(seed, 1, run).permutation(len(rows))
    known = order[np.unique(labels[order], return_index=True)[1]].tolist()
    for row in known:
        job.observe(row, int(labels[row]))
    wrong = []
    for count in counts:
        while len(known) < count:
            for choice in job.ask_batch(min(size, count - len(known))):
                job.tell(choice, int(labels[choice.action]))
                known.append(choice.action)
        guesses = SVC(kernel="linear").fit(rows[known], labels[known]).predict(rows)
        wrong.append(float(np.mean(guesses != labels)))
    return wrong


def run(job: Job) -> Findings:
    counts = range(12, job.by_size(23, 43, 63), 10)
    samples, runs = job.by_size((50, 2), (1_000, 8), (5_000, 75))
    wrong = job.repeat(partial(trial, *_table(job, counts[-1]), counts, samples), METHODS, runs)
    mean = averaged(wrong)
    claims = [
        Claim(
            "BatchGreedy is competitive with one at a time: under a point more error.",
            PLOT,
            means(mean, "BatchGreedy", "one at a time"),
            within(mean["BatchGreedy"] - mean["one at a time"], high=0.01),
        ),
        less("It errs less than random labelling.", PLOT, mean, "BatchGreedy", "random"),
        less(
            "It errs less than margin and Fisher batches.",
            "a plot, on the Australian credit table",
            mean,
            "BatchGreedy",
            ("margin", "Fisher"),
        ),
    ]
    setup = [
        f"The table is {job.data}, in place of the thesis's. Nothing is simulated."
        if job.data
        else "The table is real: the Wisconsin breast cancer data (WDBC) of Wolberg, Street and "
        "Mangasarian, as in the thesis. Its Australian credit and MNIST tables are not rerun.",
        f"There are {runs} runs with {samples:,} sampled separators, where the thesis has 150 and "
        "5,000. Each starts from one random row of each class. Findings average the error over "
        "the numbers of labels.",
        "As in the thesis, one linear SVM judges every method. The margin and Fisher rules choose "
        "by logistic regression, and the sampler is a variant of the thesis's.",
    ]
    return Findings(claims, [Panel("Error by labels", "error", wrong, "labels", counts)], setup)
