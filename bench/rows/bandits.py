"""The default bandit beside other libraries."""

from bench.model import Row, Side

_UNSEEN = (
    "MASS/fgl:type palmerpenguins/penguins:species ISLR/OJ:Purchase ISLR/Carseats:ShelveLoc "
    "ISLR/Wage:education ISLR/College:Private ggplot2/diamonds:cut ggplot2/mpg:class "
    "modeldata/cells:class modeldata/hpc_data:class modeldata/mlc_churn:churn "
    "modeldata/credit_data:Status modeldata/leaf_id_flavia:species modeldata/attrition:Attrition "
    "dslabs/olive:area Ecdat/Fishing:mode carData/Chile:vote AER/CPS1985:occupation"
)
_LETTER = ("bandits/letter-recognition.csv.gz",)
# The best of a search over exploration algorithms, their settings and the learning rate.
_VOWPAL_SETTINGS = ("--squarecb --gamma_scale 100 -l 0.01",)
_SEEDS = {"seeds": list(range(11, 21))}


def _ours(function: str, **arguments: object) -> Side:
    return Side("nextbest", f"bandits.{function}", None, arguments)


def _peer(label: str, function: str, environment: str | None, **arguments: object) -> Side:
    return Side(label, f"bandits_peers.{function}", environment, arguments)


def _decisions(title: str, target: float, **work: object) -> Row:
    peer = _peer("Vowpal Wabbit", "vowpal_decisions", "vowpalwabbit", **work)
    name = f"bandit: ask and tell, {title}"
    return Row(name, "decisions/s", _ours("decisions", **work), (peer,), "higher", target)


def _reward(title: str, tables: list[str], key: str, margin: float = 0, data: tuple = ()) -> Row:
    tuning = "at its best one setting" if key == "one setting" else "tuned on each table"
    peer = _peer(f"LinUCB, scaled, {tuning}", "linucb_reward", None, tables=tables)
    ours, name = _ours("reward", tables=tables, margin=margin), f"bandit: reward on {title}"
    return Row(name, "mean reward", ours, (peer,), "higher", 1, key=key, data=data, repeats=1)


ROWS = [
    *(
        _decisions(f"{items} items, {features} features", 10, items=items, features=features)
        for features in ("numeric", "string")
        for items in (21, 100)
    ),
    *(
        _decisions(
            f"a new 21 of 250 items each time, {features} features",
            2,
            items=21,
            features=features,
            among=250,
        )
        for features in ("numeric", "string")
    ),
    *(
        Row(
            f"bandit: ask and tell, a slate of {size} from {items} items, string features",
            "slates/s",
            _ours("slates", items=items, size=size),
            (_peer("Vowpal Wabbit", "vowpal_slates", "vowpalwabbit", items=items, size=size),),
            "higher",
            2,
        )
        for size, items in ((3, 21), (10, 200))
    ),
    *(
        Row(
            f"bandit: ask and tell, 21 items, no context, against {title}",
            "decisions/s",
            _ours("without_context"),
            tuple(_peer(f"River {policy}", "river", "river", policy=policy) for policy in policies),
            "higher",
            2,
        )
        for title, policies in (("EXP3 and UCB", ("exp3", "ucb")), ("epsilon-greedy", ("greedy",)))
    ),
    *(
        Row(
            f"bandit: batch {key}, 21 items",
            "rows/s",
            _ours("batches"),
            tuple(
                _peer(f"{name} LinUCB", f"{name.lower()}_batches", name.lower())
                for name in ("MABWiser", "contextualbandits")
            ),
            "higher",
            1,
            key=key,
            repeats=1,
        )
        for key in ("fit", "predict")
    ),
    _reward("digits", ["digits"], "each table"),
    _reward("letter", ["letter"], "each table", data=_LETTER),
    _reward("18 tables not tuned on, less 0.03", _UNSEEN.split(), "one setting", 0.03),
    _reward("those tables, less 0.03", _UNSEEN.split(), "each table", 0.03),
    Row(
        "bandit: regret on a simulated front page, 100,000 visits",
        "clicks lost",
        _ours("regret", **_SEEDS),
        tuple(
            _peer("Vowpal Wabbit", "vowpal_regret", "vowpalwabbit", setting=setting, **_SEEDS)
            for setting in _VOWPAL_SETTINGS
        ),
        "lower",
        2,
        repeats=1,
    ),
    Row(
        "bandit: regret there with only clicks told, 200 asks late",
        "clicks lost",
        _ours("regret", is_late=True, **_SEEDS),
        tuple(
            _peer(
                "Vowpal Wabbit",
                "vowpal_regret",
                "vowpalwabbit",
                setting=setting,
                feedback="clicks first",
                **_SEEDS,
            )
            for setting in _VOWPAL_SETTINGS
        ),
        "lower",
        2,
        repeats=1,
    ),
]
