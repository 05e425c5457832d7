"""Learning from logs, and judging policies by them."""

from nextbest.offline.estimates import Estimate, Estimator
from nextbest.offline.evaluation import Comparison, evaluate
from nextbest.offline.logs import Log
from nextbest.offline.recorder import recording
from nextbest.offline.training import Replay, replay, train
from nextbest.offline.writing import log_rows, write_log

__all__ = [
    "Comparison",
    "Estimate",
    "Estimator",
    "Log",
    "Replay",
    "evaluate",
    "log_rows",
    "recording",
    "replay",
    "train",
    "write_log",
]
