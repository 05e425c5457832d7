"""Find the best variant with few visitors."""

from nextbest.experiments.betting.own import Allocation, Standings
from nextbest.experiments.checks import check
from nextbest.experiments.experiment import Experiment
from nextbest.experiments.iid.apgai import GoodArm
from nextbest.experiments.iid.eb_tc import EbTc
from nextbest.experiments.iid.fixed import Oracle
from nextbest.experiments.iid.linear import LinearTopTwo
from nextbest.experiments.iid.private import PrivateTopTwo
from nextbest.experiments.iid.top_two import TopTwo
from nextbest.experiments.iid.weights import characteristic_time
from nextbest.experiments.methods import METHODS
from nextbest.experiments.results import ArmResult, ExperimentResult
from nextbest.experiments.settings import Guardrail

__all__ = [
    "METHODS",
    "Allocation",
    "ArmResult",
    "EbTc",
    "Experiment",
    "ExperimentResult",
    "GoodArm",
    "Guardrail",
    "LinearTopTwo",
    "Oracle",
    "PrivateTopTwo",
    "Standings",
    "TopTwo",
    "characteristic_time",
    "check",
]
