"""Commands that read, change and save one file take turns, so that none undoes another."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast

from nextbest.core.errors import InputError

F = TypeVar("F", bound=Callable[..., Any])


def changing(parameter: str) -> Callable[[F], F]:
    """Hold a lock on the file that this parameter names, for as long as the command runs."""

    def decorate(command: F) -> F:
        @wraps(command)
        def locked(*arguments: Any, **options: Any) -> Any:
            from filelock import FileLock

            given = inspect.signature(command).bind(*arguments, **options)
            given.apply_defaults()
            path = Path(given.arguments[parameter]).expanduser().resolve()
            if not path.parent.is_dir():
                raise InputError(f"there is no folder {path.parent}")
            try:
                held = FileLock(path.with_name(f".{path.name}.lock")).acquire()
            except OSError as error:
                raise InputError(f"cannot write beside {path}: {error.strerror}") from error
            with held:
                return command(*arguments, **options)

        return cast(F, locked)

    return decorate
