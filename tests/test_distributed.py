"""Clusters and process groups on this computer's loopback interface, started by the tests."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType
from unittest import mock

import pandas as pd
import pytest
from distributed import Client, LocalCluster

import hyrs
from hyrs.paths import cache_dir
from tests.helpers import as_nwpu, run_cli, tanks, write_raster, write_sparse, write_toy_set


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_a_cluster_gives_the_local_output_though_a_worker_is_killed(
    tmp_path, detector, capsys, monkeypatch
):
    # A spawned worker imports the main module, which AppTest has made the app's script.
    monkeypatch.setitem(sys.modules, "__main__", ModuleType("__main__"))
    detector.detect(tanks())  # Compiles the backbone once, for all workers.
    (scenes := tmp_path / "scenes").mkdir()
    corners = [(x, y) for x in (500, 13_000, 25_000) for y in (500, 13_000)]
    write_sparse(scenes / "huge.tif", 26_000, dict.fromkeys(corners, tanks()[:200, :200]))
    write_raster(scenes / "small.png", tanks()[5:])
    (scenes / "bad.png").write_text("no image")
    command = "detect", scenes, "--model", "nwpu-8", "--out"

    (cache := tmp_path / "cache").mkdir()
    (cache / "graphs").symlink_to(cache_dir("graphs"))
    options = {"host": "127.0.0.1", "dashboard_address": None, "env": {"HYRS_CACHE": str(cache)}}
    with (
        mock.patch.dict(os.environ),  # Dask sets OMP_NUM_THREADS here, for its workers.
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor() as pool,
    ):
        workers = client.run(os.getpid)
        status = pool.submit(
            run_cli, *command, tmp_path / "a.csv", "--scheduler", cluster.scheduler_address
        )
        while not any(cache.glob("runs/[!.]*")) and not status.done():
            time.sleep(0.05)
        busy = next(address for address, tasks in client.processing().items() if tasks)
        os.kill(workers[busy], 9)
        assert status.result() == 1
    assert "1 of 3 images failed" in capsys.readouterr().err
    assert len(list(cache.glob("runs/[!.]*"))) == 7

    assert run_cli(*command, tmp_path / "b.csv") == 1
    remote, local = (pd.read_csv(tmp_path / name) for name in ("a.csv", "b.csv"))
    pd.testing.assert_frame_equal(remote, local, atol=0.002)  # Thread counts round differently.
    assert len(local) > 20


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_train_one_model(tmp_path):
    data = write_toy_set(tmp_path / "data", as_nwpu, ["ship", "harbor", "vehicle"], train=2, val=1)
    launch = "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", free_port()
    options = "--data", data, "--protocol", "nwpu-8+2", "--steps", 3, "--device", "cpu", "--out"
    command = [sys.executable, "-m", "torch.distributed.run", *launch, "-m", "hyrs", "train"]
    done = subprocess.run(
        list(map(str, [*command, *options, tmp_path / "two"])),
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    assert done.stderr.count("Wrote") == 1
    assert (tmp_path / "two/task-2/metrics.json").exists()
    assert hyrs.load(tmp_path / "two").classes[-1] == "vehicle"
