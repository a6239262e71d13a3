"""A Dask scheduler that has no HyRS, on this computer's loopback interface."""

import json
import subprocess
import sys
import time

import pandas as pd
from distributed import Client, Worker

from tests.helpers import (
    assert_each_once,
    on_the_grid,
    run_cli,
    tanks,
    write_piece,
    write_quarters,
    write_raster,
)

SCHEDULER = """
import asyncio, sys
sys.modules["hyrs"] = None
from distributed import Scheduler

async def serve():
    options = {"host": "127.0.0.1", "port": 0, "dashboard_address": "127.0.0.1:0"}
    async with Scheduler(scheduler_file=sys.argv[1], **options) as scheduler:
        await scheduler.finished()

asyncio.run(serve())
"""


def test_the_scheduler_needs_only_dask(tmp_path, capsys):
    async def start_worker():
        return await Worker(address, nthreads=1, host="127.0.0.1", memory_limit=0)

    scene, note = write_raster(tmp_path / "a.png", tanks()), tmp_path / "scheduler.json"
    cut = write_raster(tmp_path / "cut.tif", tanks())
    cut.write_bytes(cut.read_bytes()[:40_000])
    write_quarters(pieces := tmp_path / "pieces", tanks(), (148, 149))
    broken = write_piece(pieces / "z.tif", tanks(), 336)
    broken.write_bytes(broken.read_bytes()[:40_000])
    with subprocess.Popen([sys.executable, "-c", SCHEDULER, note]) as scheduler:
        try:
            while scheduler.poll() is None and not (note.exists() and note.stat().st_size):
                time.sleep(0.1)
            address = json.loads(note.read_text())["address"]
            with Client(address, set_as_default=False) as client:
                worker = client.sync(start_worker)
                options = "--model", "nwpu-8", "--scheduler", address, "--out", tmp_path / "a.csv"
                status = run_cli("detect", cut, scene, pieces, *options)
                client.sync(worker.close)
        finally:
            scheduler.kill()
    assert status == 1
    said, table = capsys.readouterr().err, pd.read_csv(tmp_path / "a.csv")
    assert "cut.tif: it is truncated" in said and "z.tif: it is truncated" in said
    assert_each_once(table[table["image"] == str(scene)])
    assert_each_once(on_the_grid(table[table["image"] != str(scene)]))
