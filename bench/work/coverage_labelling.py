"""nextbest on the labelling rows."""

import numpy as np

from bench.measure import seconds_each
from bench.work.coverage_tables import COUNTS, large_pool, plain_error, splits, summary
from nextbest.coverage.labelling import Labelling


def _started(pool, answers, labelled, **options):
    job = Labelling(pool, **options)
    for row in labelled:
        job.observe(row, answers[row])
    return job


def errors(method, tables, repeats):
    """As for the peer, and judged by the same classifier, so that only the rows chosen differ."""
    found = {name: [] for name in tables}
    for name in tables:
        for seed, (pool, answers, test, truth, start) in enumerate(splits(name, repeats)):
            job, labelled = _started(pool, answers, start, method=method, seed=seed), list(start)
            while len(labelled) < max(COUNTS):
                for choice in job.ask_batch(10):
                    job.tell(choice, answers[choice.action])
                    labelled.append(choice.action)
                if len(labelled) in COUNTS:
                    found[name].append(plain_error(pool, answers, labelled, test, truth))
    return summary(found)


def excess_when_sure(name, repeats):
    """Points of test error above that with every label, in the runs that end "sure" by 300."""
    found = []
    for seed, (pool, answers, test, truth, _) in enumerate(splits(name, repeats)):
        job = Labelling(pool, seed=seed, budget=300)
        while not job.done:
            for choice in job.ask_batch(10):
                job.tell(choice, answers[choice.action])
        if job.result().status == "sure":
            full = _started(pool, answers, range(len(pool)))
            errors = [100 * np.mean(each.predict(test) != truth) for each in (job, full)]
            found.append(errors[0] - errors[1])
    return found


def batch_milliseconds(method, samples):
    """From raw arrays to a batch, the classifier's fit and the sampling included."""
    pool, answers, labelled = large_pool()

    def work():
        job = _started(pool, answers, labelled, method=method, samples=samples)
        return len(job.ask_batch(10)) // 10

    return 1e3 * seconds_each(work)
