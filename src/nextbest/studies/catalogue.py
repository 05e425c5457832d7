"""The studies by name. Each is the module of that name, with `run(job)`."""

from importlib import import_module
from typing import Any

from nextbest.core.choice import Report

THESIS = 'Yuxin Chen, "Near-optimal Adaptive Information Acquisition", section'
TALK = "Marc Jourdan's talk on the Top Two approach (2024), slide"
SLIDES = 'Lev Reyzin, "Bandit Algorithms for Internet-Scale Applications", slides on'


class Study(Report, frozen=True):
    """What `nextbest study list` shows."""

    name: str
    title: str
    source: str
    takes: tuple[str, ...] = ()
    """the options that only some studies have"""

    def module(self) -> Any:
        """Imported on demand, since each loads its own engines."""
        return import_module(f"nextbest.studies.{self.name.replace('-', '_')}")


STUDIES = {
    study.name: study
    for study in (
        Study("risky-choice", "Risky choices among six theories", f"{THESIS} 4.6.2", ("ask",)),
        Study(
            "films",
            "Film preferences by pairwise comparison",
            f"{THESIS} 4.6.3",
            ("ask", "data", "titles"),
        ),
        Study("troubleshooting", "Troubleshooting among 1,100 causes", f"{THESIS} 4.6.4"),
        Study("troubleshooting-online", "Troubleshooting while learning", f"{THESIS} 7.4"),
        Study("touch", "Touch localisation among 20,000 poses", f"{THESIS} 4.6.5"),
        Study("detection", "Active detection", f"{THESIS} 5.3.1"),
        Study("influence", "Influence in stages", f"{THESIS} 6.5.1", ("data",)),
        Study("labelling", "Labelling in batches", f"{THESIS} 6.5.2", ("data", "target")),
        Study("crop", "A bounded four-arm crop task", f'{TALK} "Crop-management task"'),
        Study("stopping-time", "Stopping time by arms", f'{TALK} "Empirical stopping time"'),
        Study("simple-regret", "Simple regret at any time", f'{TALK} "Empirical simple regret"'),
        Study("linear-top-two", "Linear Top Two", f'{TALK} "The LeTT algorithm"'),
        Study("buckets", "Learning and deployment buckets", f"{SLIDES} EXP4.P in practice"),
        Study("regret-growth", "Regret as T^(2/3) against T^(1/2)", f"{SLIDES} epsilon-first"),
        Study("slates", "Regret of slates", f"{SLIDES} slate problems"),
        Study("auctions", "Truthful auctions that learn", f"{SLIDES} contextual advertising"),
    )
}
