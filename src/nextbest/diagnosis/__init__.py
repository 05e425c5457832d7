"""Diagnosis: find a cause, or the right decision, in few questions."""

from nextbest.diagnosis.answers import Test
from nextbest.diagnosis.bounds import Bounds, bounds
from nextbest.diagnosis.case import Diagnosis
from nextbest.diagnosis.checks import check
from nextbest.diagnosis.methods import EC2, GBS, HEC, METHODS, DiRECt, Method
from nextbest.diagnosis.model import DiagnosisModel
from nextbest.diagnosis.optimal import optimal_tree
from nextbest.diagnosis.regions import Regions
from nextbest.diagnosis.reports import DiagnosisResult, Evidence, Question, Why
from nextbest.diagnosis.table import View
from nextbest.diagnosis.tree import Tree, policy_tree

__all__ = [
    "EC2",
    "GBS",
    "HEC",
    "METHODS",
    "Bounds",
    "DiRECt",
    "Diagnosis",
    "DiagnosisModel",
    "DiagnosisResult",
    "Evidence",
    "Method",
    "Question",
    "Regions",
    "Test",
    "Tree",
    "View",
    "Why",
    "bounds",
    "check",
    "optimal_tree",
    "policy_tree",
]
