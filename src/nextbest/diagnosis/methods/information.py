"""Information gain: Lindley, "On a measure of the information provided by an experiment".

Chen's thesis, "Near-optimal adaptive information acquisition", analyses it in chapter 3.
"""

from dataclasses import dataclass

from nextbest.core.kernels import Floats
from nextbest.diagnosis.table import View


@dataclass(frozen=True)
class InformationGain:
    """Mutual information, in nats, between the outcome and the decision or else the cause."""

    about_cause: bool = False

    def gains(self, view: View) -> Floats:
        gains: Floats = view.information()[int(self.about_cause)]
        return gains


@dataclass(frozen=True)
class Auto(InformationGain):
    """Information gain, unless a test that tells nothing by itself unlocks a far better one.

    With overlapping regions and no noise, it is DiRECt.
    """


@dataclass(frozen=True)
class OnlineVoI(Auto):
    """Chooses as `Auto` would on one draw from the model's posterior (chapter 7)."""
