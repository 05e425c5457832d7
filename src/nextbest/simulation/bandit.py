"""Play a labelled table as a bandit: each row is a visitor, and only its label pays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nextbest import charts
from nextbest.bandits import Bandit
from nextbest.bandits.batches import Batch
from nextbest.bandits.frames import Columns
from nextbest.bandits.method import Method
from nextbest.core import values
from nextbest.core.choice import Name, Report
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Codes, Floats
from nextbest.core.limits import Limit
from nextbest.core.streams import new_stream, permutation
from nextbest.runner import Progress, Runner
from nextbest.simulation.reward_delivery import RewardDelivery
from nextbest.tables import Source, read_table

RUNS = Limit(10_000, "runs")
_STEP = 2_048
_SECONDS_A_ROUND = 1e-5
_POINTS = 50


class Simulation(Report, frozen=True, kw_only=True):
    """Means over the runs. Each is one pass over the rows, in random order."""

    method: str
    rounds: int
    runs: int
    actions: int
    mean_reward: float
    standard_error: float | None
    """of the mean reward, from one order and set of draws to another"""
    final_reward: float
    """the mean over the last tenth"""
    best_single_reward: float
    """what always showing the commonest label earns"""
    uniform_reward: float
    curve: tuple[tuple[int, float], ...]
    """(rounds so far, mean reward since the point before)"""

    def __str__(self) -> str:
        spread = (
            self.runs > 1 and f" (standard error {self.standard_error:.2g}, {self.runs:,} runs)"
        )
        return (
            f"{self.rounds:,} rounds with {self.actions:,} actions, method {self.method}.\n"
            f"Mean reward {self.mean_reward:.3f}{spread or ''}, "
            f"and {self.final_reward:.3f} in the last tenth.\n"
            f"The best single action earns {self.best_single_reward:.3f}, "
            f"and a random one {self.uniform_reward:.3f}."
        )

    def chart(self) -> Any:
        """The reward over time, beside that of the best single action."""
        rows = [
            {"rounds": end, "mean reward": reward, "policy": policy}
            for end, earned in self.curve
            for policy, reward in (
                (self.method, earned),
                ("best single action", self.best_single_reward),
            )
        ]
        lines = charts.new(rows, "Reward while learning").mark_line(point=True)
        return lines.encode(x="rounds:Q", y="mean reward:Q", color="policy:N")


@dataclass(frozen=True)
class _Game:
    """A table, ready to play."""

    batch: Batch
    codes: Codes
    names: list[Name]
    method: Any
    rounds: int
    delay: float
    successes_only: bool

    def play(self, seed: int, progress: Progress | None = None) -> tuple[Floats, Bandit]:
        """The mean reward overall, at the end, of the commonest label, and in each span."""
        order = permutation(new_stream(seed, 1), len(self.batch))[: self.rounds]
        bandit, rewards = Bandit(self.names, method=self.method, seed=seed), np.empty(len(order))
        delivery = RewardDelivery(
            len(order), self.delay, omits_zeros=self.successes_only, seed=seed
        )
        for done, row in enumerate(order.tolist()):
            choice = bandit.ask(self.batch.request(row).context)
            rewards[done] = reward = float(choice.action == self.names[self.codes[row]])
            for delivered in delivery.exchange_reward(choice, reward):
                bandit.tell(*delivered)
            if progress and done % _STEP == 0:
                progress(done, len(order))
        bandit.learner.schema = self.batch.schema  # The rows are converted, but later asks are not.
        last = rewards[-max(len(rewards) // 10, 1) :]
        commonest = np.bincount(self.codes[order]).max() / len(order)
        spans = map(np.mean, np.split(rewards, self.ends()[:-1]))
        return np.array([rewards.mean(), last.mean(), commonest, *spans]), bandit

    def ends(self) -> list[int]:
        """Where each span of the curve ends."""
        points = min(_POINTS, max(self.rounds // 50, 1))
        return [self.rounds * (at + 1) // points for at in range(points)]

    def __call__(self, task: tuple[int, bool]) -> tuple[Floats, bytes]:
        seed, keep = task
        figures, bandit = self.play(seed)
        return figures, bandit.to_bytes() if keep else b""


def play_table(
    source: Source,
    target: str,
    *,
    method: Any = "auto",
    ignore: tuple[str, ...] = (),
    rounds: int | None = None,
    runs: int = 1,
    delay: float = 0,
    successes_only: bool = False,
    seed: int | None = 0,
    runner: Runner | None = None,
    progress: Progress | None = None,
) -> tuple[Simulation, Bandit]:
    """The figures, and the first run's bandit. It never sees a label it did not choose.

    Each further run takes the next seed. `runner` says where runs are played. A reward is told
    `delay` asks late on average and, with `successes_only`, only if it is 1.
    """
    RUNS.check(runs := values.whole("runs", runs, 1))
    delay = values.number("delay", delay, 0, 1e9)
    successes_only = values.flag("successes_only", successes_only)
    fresh = int(new_stream(seed)[0])
    seed, runner = fresh if seed is None else seed, runner or Runner()
    if runs > 1 and not isinstance(method, (str, Method)):
        raise InputError("several runs need a built-in method, since yours would keep its learning")
    table = read_table(source, expect=[target])
    codes, labels = table.categories(target, blanks=False)
    if len(labels) < 2:
        raise InputError(f"column {show(target)} must hold at least two different labels")
    names: list[Name] = [label if type(label) is int else str(label) for label in labels]
    skipped = {table.column(title) for title in (target, *ignore)}
    batch = Columns([title for title in table.columns if title not in skipped]).pack(table, [0])
    most = len(table) if rounds is None else values.whole("rounds", rounds, 1)
    game = _Game(batch, codes, names, method, min(most, len(table)), delay, successes_only)
    if runs > 1 or runner.cluster or runner.resume:
        tasks = [(seed + run, run == 0) for run in range(runs)]
        seconds = _SECONDS_A_ROUND * game.rounds
        figures, saved = zip(
            *runner.map(game, tasks, seconds=seconds, progress=progress), strict=True
        )
        played, bandit = np.array(figures), Bandit.from_bytes(saved[0], method=method)
    else:
        only, bandit = game.play(seed, progress)
        played = only[None]
    mean, final, commonest, *curve = played.mean(axis=0).tolist()
    report = Simulation(
        method=bandit.learner.method.name,
        rounds=game.rounds,
        runs=runs,
        actions=len(names),
        mean_reward=mean,
        standard_error=float(played[:, 0].std(ddof=1) / runs**0.5) if runs > 1 else None,
        final_reward=final,
        best_single_reward=commonest,
        uniform_reward=1 / len(names),
        curve=tuple(zip(game.ends(), curve, strict=True)),
    )
    return report, bandit
