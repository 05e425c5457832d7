"""Which rows to label next, and when more labels stop changing the model."""

from nextbest.coverage.labelling.engine import Labelling, LabellingResult
from nextbest.coverage.labelling.methods import METHODS, Method
from nextbest.coverage.labelling.pool import Pool

__all__ = ["METHODS", "Labelling", "LabellingResult", "Method", "Pool"]
