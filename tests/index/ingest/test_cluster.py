import subprocess
import sys

import pytest

from index.ingest import batches
from index.ingest import cluster as clusters
from retrieval import ContourdbError, InputError
from tests.tools import GRAPHS

distributed = pytest.importorskip("distributed")


def test_a_cluster_gives_the_local_collection_though_a_worker_is_killed(
    empty, scenes, demo, monkeypatch
):
    monkeypatch.setattr(batches, "COMMIT_SECONDS", 0)
    with distributed.LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            address,
            "--host",
            "127.0.0.1",
        ]
        options = ["--nthreads", "1", "--no-nanny", "--no-dashboard"]
        workers = [
            subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL) for _ in range(2)
        ]
        try:
            cluster.wait_for_workers(2, timeout=60)
            report = empty.index(
                demo.pictures,
                cluster=address,
                progress=lambda _, done, __: done == 10 and workers[0].kill(),
            )
            assert workers[0].wait(5) == -9
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert (report.added, report.failed) == (60, {})
    assert empty.sql(GRAPHS) == scenes.sql(GRAPHS)


def test_an_address_with_no_scheduler_is_a_clear_error(empty, folder):
    with pytest.raises(InputError, match="No Dask scheduler"):
        empty.index(folder, cluster="nonsense://here")


@pytest.mark.parametrize("lost", ["workers", "scheduler"])
def test_losing_the_cluster_ends_the_run_with_a_clear_error(empty, demo, monkeypatch, lost):
    monkeypatch.setattr(batches, "COMMIT_SECONDS", 0)
    monkeypatch.setattr(clusters, "WORKER_GRACE_SECONDS", 1)
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.LocalCluster(host="127.0.0.1", **options) as cluster:
        end = cluster.close if lost == "scheduler" else lambda: cluster.scale(0)
        with pytest.raises(ContourdbError, match="What was indexed is stored"):
            empty.index(
                demo.pictures,
                cluster=cluster.scheduler_address,
                progress=lambda _, done, __: done == 3 and end(),
            )
    assert (3 <= len(empty) < 60, empty.list(failed=True), empty.check()) == (True, [], [])
