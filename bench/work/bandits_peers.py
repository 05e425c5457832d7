"""Other bandit libraries on the same work."""

from random import choices, random
from random import seed as fix_seed

import numpy as np

from bench.measure import seconds_each
from bench.work import bandits_traffic as traffic


def _step(model, lines: list[str], click) -> int:
    """Choose and learn. The lines are parsed once, which is faster than passing them twice."""
    examples = model.parse(lines)
    chances = model.predict(examples)
    pick = choices(range(len(chances)), chances)[0]
    examples[pick + 1].set_label_string(f"0:{-click(pick)}:{chances[pick]}")
    model.learn(examples)
    model.finish_example(examples)
    return pick


def _draw_action(probabilities: list[float]) -> tuple[int, float]:
    pick = choices(range(len(probabilities)), probabilities)[0]
    return pick, probabilities[pick]


def _learn_text(model, lines: list[str], pick: int, probability: float, reward: int) -> None:
    lines = lines.copy()
    lines[pick + 1] = f"0:{-reward}:{probability} {lines[pick + 1]}"
    model.learn(lines)


def _step_on_text(model, lines: list[str], click) -> int:
    pick, probability = _draw_action(model.predict(lines))
    _learn_text(model, lines, pick, probability, click(pick))
    return pick


def _lines(context: dict, actions: dict) -> list[str]:
    items = (f"|A {name} {traffic.as_text(features)}" for name, features in actions.items())
    return [f"shared |U {traffic.as_text(context)}", *items]


def vowpal_decisions(items: int, features: str, among: int = 0) -> float:
    """Its text is written beforehand, outside the timing."""
    from vowpalwabbit import Workspace

    model = Workspace("--cb_explore_adf --squarecb -q UA --quiet")
    requests = [
        (_lines(context, actions), list(rates.values()))
        for context, actions, rates in traffic.requests(items, features, among)[:500]
    ]

    def work(step) -> int:
        for lines, rates in requests:
            step(model, lines, lambda pick, rates=rates: int(random() < rates[pick]))
        return len(requests)

    return max(1 / seconds_each(lambda s=step: work(s), 0.5) for step in (_step, _step_on_text))


def vowpal_slates(items: int, size: int) -> float:
    """Conditional contextual bandits. Its text is written beforehand, and parsed once."""
    from vowpalwabbit import Workspace

    model, requests = Workspace("--ccb_explore_adf -q UA --quiet"), []
    for context, actions, rates in traffic.requests(items, "string")[:100]:
        shared, *offered = _lines(context, actions)
        lines = [f"ccb {shared}", *(f"ccb action {line}" for line in offered)]
        requests.append((lines + ["ccb slot |"] * size, list(rates.values())))

    def work() -> int:
        for lines, rates in requests:
            examples = model.parse(lines)
            for slot, ranked in zip(examples[-size:], model.predict(examples), strict=True):
                pick, chance = ranked[0]
                slot.set_label_string(f"ccb slot {pick}:{-int(random() < rates[pick])}:{chance}")
            model.learn(examples)
            model.finish_example(examples)
        return len(requests)

    return 1 / seconds_each(work)


def vowpal_regret(seeds: list[int], setting: str, feedback: str = "immediate") -> float:
    """Its numbers are centred and scaled for it.

    With `feedback` "clicks first", late clicks are learned on arrival and zeros when the window
    ends. With "joined", both are learned when it ends.
    """
    from vowpalwabbit import Workspace

    fix_seed(0)
    total = 0.0
    for seed in seeds:
        model, items, names = Workspace(f"--cb_explore_adf -q UA --quiet {setting}"), [], []
        visits, delivery = traffic.front_page(seed), traffic.make_click_delivery(seed)
        pending: dict[int, list] = {}  # By step: the lines, pick, probability and click.
        for step, ((context, actions, rates), draw) in enumerate(visits):
            if names != list(actions):
                names = list(actions)
                scaled = {n: {**f, "words": (f["words"] - 750) / 300} for n, f in actions.items()}
                items = _lines({}, scaled)[1:]
            user = {
                **context,
                "age": (context["age"] - 49) / 18,
                "hour": (context["hour"] - 12) / 7,
            }
            each, lines = list(rates.values()), _lines(user, {}) + items
            if feedback == "immediate":
                pick = _step(model, lines, lambda at, d=draw, e=each: int(d < e[at]))
            else:
                pick, probability = _draw_action(model.predict(lines))
                pending[step] = [lines, pick, probability, 0]
                for clicked_step, _ in delivery.exchange_reward(step, draw < each[pick]):
                    pending[clicked_step][3] = 1
                    if feedback == "clicks first":
                        _learn_text(model, *pending.pop(clicked_step))
                if expired := pending.pop(step - traffic.CLICK_WINDOW, None):
                    _learn_text(model, *expired)
            total += max(each) - each[pick]
    return total / len(seeds)


def river(policy: str) -> float:
    from river import bandit

    model = {
        "exp3": bandit.Exp3(gamma=0.1),
        "ucb": bandit.UCB(delta=1),
        "greedy": bandit.EpsilonGreedy(0.1),
    }[policy]
    arms = list(range(21))

    def work() -> int:
        for _ in range(1_000):
            arm = model.pull(arms)
            model.update(arm, random() < arm / 100)
        return 1_000

    return 1 / seconds_each(work, 0.5)


def mabwiser_batches() -> dict[str, float]:
    from mabwiser.mab import MAB, LearningPolicy

    contexts, shown, rewards = traffic.arm_log(200_000)
    model = MAB(list(range(21)), LearningPolicy.LinUCB())
    return {
        "fit": 1 / seconds_each(lambda: model.fit(shown, rewards, contexts) or len(shown)),
        "predict": 1 / seconds_each(lambda: len(model.predict(contexts))),
    }


def contextualbandits_batches() -> dict[str, float]:
    from contextualbandits.online import LinUCB

    contexts, shown, rewards = traffic.arm_log(200_000)
    model = LinUCB(21, method="chol", beta_prior=None, njobs=1)
    return {
        "fit": 1 / seconds_each(lambda: model.fit(contexts, shown, rewards) and len(shown)),
        "predict": 1 / seconds_each(lambda: len(model.predict(contexts))),
    }


def _linucb(rows: np.ndarray, labels: np.ndarray, alpha: float) -> float:
    arms, size, earned = labels.max() + 1, rows.shape[1], 0
    inverses, weights = np.tile(np.eye(size), (arms, 1, 1)), np.zeros((arms, size))
    for row, label in zip(rows, labels, strict=True):
        pulls = inverses @ row
        variances = pulls @ row
        arm = np.argmax(weights @ row + alpha * np.sqrt(variances))
        weights[arm] += pulls[arm] * ((arm == label) - weights[arm] @ row) / (1 + variances[arm])
        inverses[arm] -= np.outer(pulls[arm], pulls[arm]) / (1 + variances[arm])
        earned += arm == label
    return earned / len(rows)


def linucb_reward(tables: list[str]) -> dict[str, float]:
    """Textbook LinUCB at the best of three scalings and three widths, found with hindsight."""
    means = []
    for columns, labels in map(traffic.labelled, tables):
        rows = np.column_stack(
            [each if each.dtype == float else each[:, None] == np.unique(each) for each in columns]
        ).astype(float)
        standard = (rows - rows.mean(axis=0)) / (rows.std(axis=0) + 1e-9)
        ranged = (rows - rows.min(axis=0)) / (np.ptp(rows, axis=0) + 1e-9)
        scalings = standard, standard / np.sqrt(rows.shape[1]), ranged
        inputs = [np.column_stack([each, np.ones(len(rows))]) for each in scalings]
        means.append([_linucb(each, labels, alpha) for each in inputs for alpha in (0.1, 0.3, 1)])
    return {"one setting": np.mean(means, 0).max(), "each table": np.max(means, 1).mean()}
