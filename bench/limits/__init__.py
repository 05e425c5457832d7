"""Every stated limit, tried at its full size and just past it."""

from importlib import import_module
from pkgutil import walk_packages

import nextbest
from nextbest.core.limits import Limit


def declared() -> dict[str, Limit]:
    """Each limit of the package, as "folder.NAME"."""
    found: dict[int, tuple[str, Limit]] = {}
    modules = [each.name for each in walk_packages(nextbest.__path__, "nextbest.")]
    for name in sorted(modules, key=lambda name: not name.endswith(".limits")):
        if "migrations" not in name and not name.endswith("__main__"):
            for key, value in vars(import_module(name)).items():
                if isinstance(value, Limit):
                    found.setdefault(id(value), (f"{name.split('.')[1]}.{key}", value))
    return dict(found.values())
