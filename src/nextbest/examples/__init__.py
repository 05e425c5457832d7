"""The example files that ship with the package. Their figures are invented, not measured."""

from pathlib import Path

from nextbest.core.values import pick

_FOLDER = Path(__file__).parent


def path(name: str) -> Path:
    """Where an example is, by its file name with or without the extension."""
    files = [file for file in sorted(_FOLDER.iterdir()) if not file.name.startswith(("_", "."))]
    return pick("example", name, {key: file for file in files for key in (file.stem, file.name)})
