"""What to ask, try or show next, and when you can stop."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nextbest.auctions import Auction as Auction
    from nextbest.bandits import Bandit as Bandit
    from nextbest.client import Client as Client
    from nextbest.core.choice import Choice as Choice
    from nextbest.core.choice import Result as Result
    from nextbest.core.errors import ConflictError as ConflictError
    from nextbest.core.errors import InputError as InputError
    from nextbest.core.errors import LimitError as LimitError
    from nextbest.core.errors import UnknownIdError as UnknownIdError
    from nextbest.coverage import Campaign as Campaign
    from nextbest.coverage import Detection as Detection
    from nextbest.coverage import Labelling as Labelling
    from nextbest.coverage import Network as Network
    from nextbest.coverage import VoteGraph as VoteGraph
    from nextbest.diagnosis import Diagnosis as Diagnosis
    from nextbest.diagnosis import DiagnosisModel as DiagnosisModel
    from nextbest.experiments import Experiment as Experiment
    from nextbest.greedy import Greedy as Greedy
    from nextbest.loading import load as load
    from nextbest.news import FrontPage as FrontPage
    from nextbest.tables import read_table as read_table

__version__ = "0.2.0"

# Names load on first use, so that importing the package does not import Numba or polars.
_HOMES = {
    "Auction": "auctions",
    "Bandit": "bandits",
    "Campaign": "coverage",
    "Choice": "core.choice",
    "Client": "client",
    "ConflictError": "core.errors",
    "Detection": "coverage",
    "Diagnosis": "diagnosis",
    "DiagnosisModel": "diagnosis",
    "Experiment": "experiments",
    "FrontPage": "news",
    "Greedy": "greedy",
    "InputError": "core.errors",
    "Labelling": "coverage",
    "LimitError": "core.errors",
    "Network": "coverage",
    "Result": "core.choice",
    "UnknownIdError": "core.errors",
    "VoteGraph": "coverage",
    "load": "loading",
    "read_table": "tables",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'nextbest' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"nextbest.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
