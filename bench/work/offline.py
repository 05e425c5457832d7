"""Training from files, estimating from logs, and replay, for nextbest and its peers."""

import sys
import tempfile
import time
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np

from bench.measure import peak_megabytes, seconds_each
from bench.work import bandits_traffic as traffic

_EVENTS, _ROWS, _ARMS, _CLUSTERS = 40_000, 1_000_000, 21, 5


def _events(among: int):
    random, requests = np.random.default_rng(1), traffic.requests(_ARMS, "numeric", among)
    for at in range(_EVENTS):
        context, actions, rates = requests[at % len(requests)]
        name = list(actions)[random.integers(_ARMS)]
        context = dict(
            zip(context, np.array([*context.values()]) + random.normal(size=6) / 3, strict=True)
        )
        yield context, actions, name, int(random.random() < rates[name])


def _write_text(path: Path, among: int) -> None:
    menus = (each[1] for each in traffic.requests(_ARMS, "numeric", among))
    lines = {n: f"|A {n} {traffic.as_text(each)}\n" for menu in menus for n, each in menu.items()}
    with path.open("w") as file:
        for context, actions, shown, click in _events(among):
            file.write(f"shared |U {traffic.as_text(context)}\n")
            file.writelines(
                f"0:{-click}:{1 / _ARMS:.6f} " * (n == shown) + lines[n] for n in actions
            )
            file.write("\n")


def train(format: str, among: int) -> float:
    import polars as pl

    from nextbest import Choice, offline

    with tempfile.TemporaryDirectory() as folder:
        path, items = Path(folder) / f"log.{format}", None
        if format == "vw":
            _write_text(path, among)
        elif format == "export.parquet":
            choices = ((Choice("0", a, 1 / _ARMS), c, menu, r) for c, menu, a, r in _events(among))
            offline.write_log(path, (row for each in choices for row in offline.log_rows(*each)))
        else:
            items = traffic.requests(_ARMS, "numeric")[0][1]
            rows = [
                {**c, "action": a, "reward": r, "probability": 1 / _ARMS}
                for c, _, a, r in _events(among)
            ]
            pl.DataFrame(rows).write_parquet(path)
        return 1 / seconds_each(lambda: offline.train(offline.Log(path, items=items)) and _EVENTS)


def vowpal_train(among: int) -> float:
    from vowpalwabbit import Workspace

    with tempfile.TemporaryDirectory() as folder:
        _write_text(path := Path(folder) / "log.vw", among)
        arguments = ["--cb_adf", "-q", "UA", "--quiet", "-d", str(path)]
        return 1 / seconds_each(lambda: Workspace(arg_list=arguments).finish() or _EVENTS)


def _piece(random: np.random.Generator, rows: int):
    """Logged actions and rewards, and each action's chance under a policy and predicted reward."""
    policy, model = random.dirichlet(np.ones(_ARMS), rows), random.random((rows, _ARMS))
    model /= 10
    shown = random.integers(_ARMS, size=rows)
    return shown, (random.random(rows) < model[np.arange(rows), shown]) * 1.0, policy, model


def doubly_robust() -> dict[str, float]:
    """The log comes in pieces, as from a file. Making them is not timed."""
    from nextbest.offline import Estimator

    estimator, random, spent, rows = Estimator(), np.random.default_rng(0), 0.0, np.arange(20_000)
    for _ in range(_ROWS // len(rows)):
        shown, rewards, policy, model = _piece(random, len(rows))
        spent -= time.process_time()
        estimator.add(
            rewards,
            np.full(len(rows), 1 / _ARMS),
            policy[rows, shown],
            predicted=model[rows, shown],
            expected=np.einsum("ij,ij->i", policy, model),
            largest_weight=_ARMS,
        )
        spent += time.process_time()
    spent -= time.process_time()
    estimator.estimate()
    return {"seconds": spent + time.process_time(), "megabytes": peak_megabytes()}


def obp_doubly_robust() -> dict[str, float]:
    torch = MagicMock(Tensor=MagicMock)  # It imports PyTorch, which is not used here.
    torch.utils.data.Dataset = object
    sys.modules |= dict.fromkeys(("torch", "torch.nn", "torch.nn.functional", "torch.optim"), torch)
    from obp.ope import DoublyRobust

    shown, rewards, policy, model = _piece(np.random.default_rng(0), _ROWS)
    start = time.process_time()
    DoublyRobust().estimate_interval(
        reward=rewards,
        action=shown,
        pscore=np.full(_ROWS, 1 / _ARMS),
        action_dist=policy[:, :, None],
        estimated_rewards_by_reg_model=model[:, :, None],
        n_bootstrap_samples=100,
    )
    return {"seconds": time.process_time() - start, "megabytes": peak_megabytes()}


def _visits(count: int):
    """Simulated uniform logs: five kinds of user, and 21 of 253 articles that turn over."""
    random = np.random.default_rng(0)
    kinds, rates = (
        random.normal(size=(_CLUSTERS, 6)) * 2,
        random.uniform(0.01, 0.05, (_CLUSTERS, 253)),
    )
    for first in range(253 - _ARMS + 1):
        size = -(-count // (253 - _ARMS + 1))
        kind, shown = (
            random.integers(_CLUSTERS, size=size),
            first + random.integers(_ARMS, size=size),
        )
        contexts = kinds[kind] + random.standard_normal((size, 6), np.float32)
        yield (
            contexts,
            range(first, first + _ARMS),
            shown,
            random.random(size) < rates[kind, shown],
            kinds,
        )


def exp4p_replay(visits: int) -> dict[str, float]:
    import nextbest as nb
    from nextbest import bandits, offline

    for count in (10_000, visits):  # The first run loads the kernels.
        bandit, spent = nb.Bandit(method=bandits.EXP4P(horizon=count // _ARMS), floor=0), 0.0
        for seed, (contexts, pool, shown, clicks, _) in enumerate(_visits(count)):
            spent -= time.process_time()
            log = offline.Log.of_arrays(contexts, shown, clicks, items=pool)
            offline.replay(log, bandit, least_probability=1 / _ARMS, seed=seed)
            spent += time.process_time()
    return {"rate": visits / spent, "megabytes": peak_megabytes()}


def numpy_replay(visits: int) -> dict[str, float]:
    """A visit at a time, with the true clusters given."""
    logs, random, spent = np.zeros((_CLUSTERS, 253)), np.random.default_rng(0), 0.0
    least = np.sqrt(_CLUSTERS * np.log(_ARMS) / visits)
    bonus = np.sqrt((_CLUSTERS * np.log(_ARMS) - np.log(0.05)) / visits)
    for contexts, pool, shown, clicks, kinds in _visits(visits):
        spent -= time.process_time()
        live = logs[:, pool.start : pool.stop]
        for context, arm, click in zip(contexts, shown - pool.start, clicks, strict=True):
            shares = np.exp(-((context - kinds) ** 2).sum(axis=1) / 2)
            shares /= shares.sum()
            advice = np.exp(live - live.max(axis=1, keepdims=True))
            chances = (1 - _ARMS * least) * (shares / advice.sum(axis=1)) @ advice + least
            if random.random() < chances[arm]:
                gains = bonus / chances
                gains[arm] += click / chances[arm]
                live += least / 2 * np.outer(shares, gains)
        spent += time.process_time()
    return {"rate": visits / spent, "megabytes": peak_megabytes()}
