"""What the studies of the Top Two talk share."""

from typing import Any

from nextbest.simulation.experiment import Simulation, simulate

NO_FIGURES = (
    "The talk shows this experiment as a plot with no figures or conclusions in its text. The "
    "findings are the talk's general statements, tested here."
)
GAUSSIAN = {"outcome_type": "gaussian", "sd": 1.0}


def one_run(truth: Any, seed: int, run: int, **settings: Any) -> Simulation:
    """The run of this number."""
    return simulate(truth, runs=1, first_run=run, seed=seed, **settings)
