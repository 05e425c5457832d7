"""Methods by name, and how a saved file names one."""

from collections.abc import Mapping
from typing import Any

from nextbest.bandits.auto import Auto
from nextbest.bandits.custom import Custom
from nextbest.bandits.method import Method
from nextbest.bandits.methods.cover import OnlineCover
from nextbest.bandits.methods.epsilon import EpsilonFirst, EpsilonGreedy
from nextbest.bandits.methods.exp3 import EXP3, EXP3P
from nextbest.bandits.methods.exp4 import EXP4, EXP4P
from nextbest.bandits.methods.linear import LinearThompson, LinUCB, LogisticThompson
from nextbest.bandits.methods.monster import ILoveToConBandits
from nextbest.bandits.methods.slate_weights import SlateWeights
from nextbest.bandits.methods.squarecb import SquareCB
from nextbest.bandits.methods.thompson import Thompson
from nextbest.bandits.methods.ucb import KLUCB, UCB1
from nextbest.core import values
from nextbest.core.errors import InputError, listing

METHODS: dict[str, type[Method]] = {
    method.name: method
    for method in (
        Auto,
        EpsilonFirst,
        EpsilonGreedy,
        UCB1,
        KLUCB,
        Thompson,
        EXP3,
        EXP3P,
        EXP4,
        EXP4P,
        LinUCB,
        LinearThompson,
        LogisticThompson,
        SquareCB,
        OnlineCover,
        ILoveToConBandits,
        SlateWeights,
    )
}


def find(method: Any) -> Method:
    """The method that a name or an object stands for."""
    if isinstance(method, str):
        return values.pick("method", method, METHODS)()
    return method if isinstance(method, Method) else Custom(method)


def describe(method: Method) -> tuple[dict[str, Any], list[str]]:
    """A method's plain settings, and the names of those that are a caller's objects."""
    settings = method.settings()
    needs = [key for key in method.code if settings.pop(key) is not None]
    if type(method) not in (Custom, METHODS.get(method.name)):
        return {}, ["method"]
    return settings, needs


def rebuild(
    name: str, settings: dict[str, Any], needs: list[str], parts: Mapping[str, Any]
) -> Method:
    """The method of a saved bandit, with the caller's objects from `parts`."""
    if not needs:
        return values.pick("method", name, METHODS)(**settings)
    if "method" not in parts:
        raise InputError(f"it holds no code: pass method= again, for its {listing(needs)}")
    method = find(parts["method"])
    if (method.name, *describe(method)) != (name, settings, needs):
        raise InputError(f"it was saved with another method: {name!r} with the settings {settings}")
    return method
