"""What `ask` and `result` return."""

from typing import Any, Literal

import msgspec

Name = str | int
Status = Literal["running", "sure", "unsure"]


class Choice(msgspec.Struct, frozen=True, gc=False):
    """One answer to `ask`. `probability` is the chance with which `action` really was drawn."""

    id: str
    action: Any
    probability: float


class Report(msgspec.Struct, frozen=True, kw_only=True):
    """Figures for a person or a program. Each field becomes a key of a command's JSON."""

    def to_dict(self) -> dict[str, Any]:
        """The fields as plain Python values."""
        plain: dict[str, Any] = msgspec.to_builtins(self, enc_hook=to_plain)
        return plain

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        """A notebook shows what `print` would."""
        printer.text(str(self))


class Result(Report, frozen=True, kw_only=True):
    """Where a job stands. Each job adds its own fields.

    `status` is "unsure" when the budget or the useful tests ran out first. `best` is the best
    guess in every status.
    """

    status: Status
    best: Any


def to_plain(value: Any) -> Any:
    """Turn a NumPy value into a Python one, for msgspec."""
    if hasattr(value, "tolist"):
        return value.tolist()
    raise NotImplementedError(f"cannot write a {type(value).__name__} as JSON")
