"""One map over independent tasks: in this process, on all cores, or on a Dask cluster."""

from nextbest.runner.mapping import Progress, Runner, spans

__all__ = ["Progress", "Runner", "spans"]
