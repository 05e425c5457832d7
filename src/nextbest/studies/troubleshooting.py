"""Finding one of 1,100 causes by asking about 950 symptoms."""

from functools import lru_cache
from itertools import product

from nextbest.diagnosis import Diagnosis, DiagnosisModel
from nextbest.studies import help_desk
from nextbest.studies.claims import PLOT, Claim, less, means, within
from nextbest.studies.job import Findings, Job, Panel, generator
from nextbest.studies.questioning import NOISY, VOI_NOTE

BASELINES = ("information gain", "uncertainty sampling", "VoI")
METHODS = {"EC2": "ec2"} | {name: NOISY[name] for name in ("ECED", *BASELINES)}


@lru_cache(maxsize=1)
def _model(shape: help_desk.Shape, seed: int) -> DiagnosisModel:
    table = help_desk.symptoms(shape, seed)
    return DiagnosisModel.from_arrays(table, decisions=help_desk.decisions(len(table)))


def trial(setting: tuple[help_desk.Shape, str], seed: int, run: int) -> list[float]:
    (shape, method), random = setting, generator(seed, 2, run)
    case = Diagnosis(_model(shape, seed), METHODS[method], budget=help_desk.MOST_QUESTIONS)
    cause = int(random.integers(shape[0]))
    return help_desk.serve(case, help_desk.symptoms(shape, seed), cause, random)


def run(job: Job) -> Findings:
    shape = job.by_size(help_desk.TINY, help_desk.FULL, help_desk.FULL)
    runs = job.by_size(4, 12, 130)
    found = job.repeat(trial, product([shape], METHODS), runs)
    asked, worth = ({key[1]: each[:, at] for key, each in found.items()} for at in range(2))
    saving = 1 - asked["EC2"].mean() / asked["information gain"].mean()
    claims = [
        Claim(
            "EC2 asks at least 10% fewer questions than information gain.",
            "about 16% fewer",
            f"{abs(saving):.0%} {'fewer' if saving > 0 else 'more'}: "
            + means(asked, "EC2", "information gain"),
            within(asked["EC2"] - 0.9 * asked["information gain"], high=0),
        ),
        less("Myopic VoI asks the most.", PLOT, asked, ("EC2", *BASELINES[:2]), "VoI"),
    ]
    setup = [
        f"The table of {shape[0]:,} causes and {shape[1]} symptoms is simulated, in place of the "
        "thesis's private one from a contact centre. So are the customers.",
        help_desk.TABLE,
        help_desk.STAKES,
        f"Each method serves the same {runs} customers, where the thesis has over 10,000. EC2 "
        "lists up to 2,000 hypotheses afresh after each answer. The thesis varies that number, and "
        "stops when the listed hypotheses agree. Here a case ends at 95% confidence.",
        "Each cause is its own decision, so information gain and uncertainty sampling coincide.",
        VOI_NOTE,
    ]
    panels = [Panel("Questions", "questions", asked), Panel("Utility", "utility", worth)]
    return Findings(claims, panels, setup)
