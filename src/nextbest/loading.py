"""Open a saved file as the class that wrote it."""

from pkgutil import resolve_name
from typing import Any

from nextbest.core.errors import InputError, show
from nextbest.core.files import PathLike, read_bytes
from nextbest.core.saving import Archive

# A file only picks from this table: it can never name code to import.
_KINDS = {
    "auction": "nextbest.auctions:Auction",
    "bandit": "nextbest.bandits:Bandit",
    "campaign": "nextbest.coverage:Campaign",
    "detection": "nextbest.coverage:Detection",
    "diagnosis": "nextbest.diagnosis:Diagnosis",
    "diagnosis-model": "nextbest.diagnosis:DiagnosisModel",
    "experiment": "nextbest.experiments:Experiment",
    "front-page": "nextbest.news:FrontPage",
    "greedy": "nextbest.greedy:Greedy",
    "labelling": "nextbest.coverage:Labelling",
}


def load(path: PathLike, **parts: Any) -> Any:
    """Resume whatever `save` wrote to `path`.

    Saved files hold no code, so an object of your own is passed again: `load(path, method=mine)`.
    """
    archive = Archive(read_bytes(path), str(path))
    if archive.kind not in _KINDS:
        raise InputError(f"{path} holds a {show(archive.kind)}, which this release cannot open")
    return archive.restore(resolve_name(_KINDS[archive.kind]), parts)
