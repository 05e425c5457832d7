"""The options of commands whose work can be shared out."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from cyclopts import Parameter

if TYPE_CHECKING:
    from nextbest.runner import Runner


@Parameter(name="*", group="Where it runs")
@dataclass(frozen=True, kw_only=True)
class Sharing:
    cluster: str | None = None
    """The address of a Dask scheduler, as in tcp://HOST:8786."""
    workers: int | None = None
    """How many local processes to use. By default, long work takes all cores."""
    resume: Path | None = None
    """A folder for finished pieces. The same command then goes on where it was interrupted."""

    def runner(self, resume: Path | None = None) -> "Runner":
        from nextbest.runner import Runner

        return Runner(self.cluster, workers=self.workers, resume=self.resume or resume)


LOCAL = Sharing()
