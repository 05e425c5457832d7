"""A real Dask cluster of two worker processes, on loopback alone."""

from contextlib import contextmanager

import pytest

LOOPBACK = "127.0.0.1"


@contextmanager
def local_cluster(folder, workers=2):
    distributed = pytest.importorskip("distributed")
    with distributed.LocalCluster(
        host=LOOPBACK,
        protocol="tcp://",
        scheduler_port=0,
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        worker_dashboard_address=None,
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        local_directory=str(folder),
    ) as cluster:
        yield cluster
