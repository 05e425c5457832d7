"""The methods by name."""

from collections.abc import Sequence

import msgspec

from nextbest.core import values
from nextbest.core.choice import Name, to_plain
from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Stream
from nextbest.experiments.betting.methods import DriftSafe, EvenSplit
from nextbest.experiments.betting.own import Allocation
from nextbest.experiments.betting.rule import BettingRule
from nextbest.experiments.iid.apgai import GoodArm
from nextbest.experiments.iid.dkm import Dkm
from nextbest.experiments.iid.eb_tc import EbTc
from nextbest.experiments.iid.elimination import Elimination
from nextbest.experiments.iid.fixed import Oracle, Uniform
from nextbest.experiments.iid.fws import Fws
from nextbest.experiments.iid.linear import LinearTopTwo
from nextbest.experiments.iid.lucb import Lucb
from nextbest.experiments.iid.private import PrivateTopTwo
from nextbest.experiments.iid.top_two import TopTwo
from nextbest.experiments.iid.track_and_stop import TrackAndStop
from nextbest.experiments.rule import Method, Rule
from nextbest.experiments.settings import Settings

BuiltIn = (
    DriftSafe
    | EvenSplit
    | EbTc
    | TopTwo
    | TrackAndStop
    | Dkm
    | Fws
    | Lucb
    | Elimination
    | Uniform
    | Oracle
    | GoodArm
    | PrivateTopTwo
    | LinearTopTwo
)

METHODS: dict[str, Method] = {
    "drift-safe": DriftSafe(),
    "even-split": EvenSplit(),
    "eb-tc": EbTc(),
    "eb-tci": TopTwo("eb", "tci"),
    "ttts": TopTwo("ts", "rs"),
    "t3c": TopTwo("ts", "tc"),
    "ttucb": TopTwo("ucb", "tc", tracking="leader"),
    "ttei": TopTwo("ei", "ei"),
    "track-and-stop": TrackAndStop(),
    "dkm": Dkm(),
    "fws": Fws(),
    "lucb": Lucb(),
    "successive-rejects": Elimination(),
    "sequential-halving": Elimination(halving=True),
    "doubling-successive-rejects": Elimination(doubling=True),
    "doubling-sequential-halving": Elimination(halving=True, doubling=True),
    "uniform": Uniform(),
    "adap-tt": PrivateTopTwo(),
}
_WITH_PARAMETERS = {
    "apgai": "GoodArm(level), or --level",
    "oracle": "Oracle(weights)",
    "linear-top-two": "LinearTopTwo(features, answers)",
}


def resolve(method: object, settings: Settings) -> Method | Allocation:
    """The method that a name stands for, or the object itself."""
    if isinstance(method, str):
        if wanted := _WITH_PARAMETERS.get(values.fold(method)):
            raise InputError(f"method {show(method)} has parameters: pass {wanted}")
        auto = METHODS["drift-safe" if settings.scale().bounded else "eb-tci"]
        return values.pick("method", method, {"auto": auto} | METHODS)
    if isinstance(method, type) or not isinstance(method, (Method, Allocation)):
        raise InputError(f"method must be a name or an object with shares(), not {show(method)}")
    return _plain(method) if isinstance(method, Method) else method


def supports_control(method: Method | Allocation) -> bool:
    """Return whether a method takes a control, which only the drift-safe rule does."""
    return isinstance(method, Allocation | DriftSafe)


def _plain(method: Method) -> Method:
    """A copy whose parameters are plain values, which a save can hold."""
    try:
        copy: Method = msgspec.convert(msgspec.to_builtins(method, enc_hook=to_plain), type(method))
    except (msgspec.ValidationError, NotImplementedError, TypeError) as error:
        raise InputError(f"{type(method).__name__} has a bad parameter: {error}") from None
    return copy


def build(
    method: Method | Allocation, arms: Sequence[Name], settings: Settings, stream: Stream
) -> Rule:
    if isinstance(method, Method):
        return method.build(arms, settings, stream)
    return BettingRule(arms, settings, stream, method)
