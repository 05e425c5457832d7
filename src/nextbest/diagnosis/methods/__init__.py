"""The ways to score a test."""

from typing import Protocol

from nextbest.core.errors import InputError, show
from nextbest.core.kernels import Floats
from nextbest.core.values import pick
from nextbest.diagnosis.methods.direct import DiRECt
from nextbest.diagnosis.methods.ec2 import EC2, EC2Bayes
from nextbest.diagnosis.methods.eced import ECED
from nextbest.diagnosis.methods.gbs import GBS
from nextbest.diagnosis.methods.hec import HEC
from nextbest.diagnosis.methods.information import Auto, InformationGain, OnlineVoI
from nextbest.diagnosis.methods.voi import ValueOfInformation
from nextbest.diagnosis.table import View

__all__ = ["EC2", "GBS", "HEC", "METHODS", "DiRECt", "Method", "OnlineVoI", "read_method"]


class Method(Protocol):
    """What a method of your own must have."""

    def gains(self, view: View) -> Floats:
        """A gain for each of `view.tests`. One of 0 or less is never asked; costs come later."""


METHODS: dict[str, Method] = {
    "auto": Auto(),
    "information-gain": InformationGain(),
    "cause-information-gain": InformationGain(about_cause=True),
    "value-of-information": ValueOfInformation(),
    "gbs": GBS(),
    "ec2": EC2(),
    "ec2-bayes": EC2Bayes(),
    "eced": ECED(),
    "hec": HEC(),
    "direct": DiRECt(),
    "online-voi": OnlineVoI(),
}


def read_method(method: str | Method) -> Method:
    """The method for a name, or the caller's own object."""
    if isinstance(method, str):
        return pick("method", method, METHODS)
    if isinstance(method, type) or not callable(getattr(method, "gains", None)):
        raise InputError(f"method must be a name or an object with gains(view), not {show(method)}")
    return method
