"""The experiments of the three sources, rerun on the library's own engines."""

from nextbest.studies.catalogue import STUDIES, Study
from nextbest.studies.running import StudyReport, run

__all__ = ["STUDIES", "Study", "StudyReport", "run"]
