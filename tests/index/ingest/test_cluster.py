import subprocess
import sys

import pytest

from index.ingest import batches
from retrieval import InputError

distributed = pytest.importorskip("distributed")

GRAPHS = "SELECT path, data FROM pictures JOIN graphs USING (id) ORDER BY path"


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
