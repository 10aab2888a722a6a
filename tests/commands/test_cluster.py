"""Against a real scheduler and two worker processes on loopback."""

import socket
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
from distributed import Client
from helpers import growth_cases

import napari_droptrack as dt
from napari_droptrack.simulate.targets import draw
from napari_droptrack.support import cluster
from napari_droptrack.workflows import campaign, forecasting, jobs


@contextmanager
def dask(*arguments):
    command = [
        sys.executable,
        "-m",
        "dask",
        *arguments,
        "--host",
        "127.0.0.1",
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.fixture
def workers():
    """The scheduler's address, and a worker to kill."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    address = f"tcp://127.0.0.1:{port}"
    worker = ("worker", address, "--nthreads", "1", "--no-nanny")
    with dask("scheduler", "--port", str(port)), dask(*worker) as victim, dask(*worker):
        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield address, victim


def killing(work, victim):
    for progress in work:
        if progress.done == 1:
            victim.kill()
    assert victim.wait(10) != 0


def test_a_campaign_equals_the_serial_run_though_a_worker_dies(workers, droptrack, tmp_path):
    paths = [tmp_path / f"{radius}.npy" for radius in range(10, 22, 2)]
    for path in paths:
        np.save(path, draw((80, 80), [(40, 40, int(path.stem))]))
    assert droptrack("analyze", *paths, "--out", tmp_path / "serial")[0] == 0
    with cluster.mapper(scheduler=workers[0]) as mapper:
        killing(
            campaign.campaign_steps(jobs.Job(), paths, tmp_path / "spread", False, mapper),
            workers[1],
        )
    for name in ("comparison.csv", *(f"{path.stem}/droplets.csv" for path in paths)):
        serial, spread = (pd.read_csv(tmp_path / run / name) for run in ("serial", "spread"))
        pd.testing.assert_frame_equal(serial, spread, atol=1e-3)


def test_a_search_equals_the_serial_run_though_a_worker_dies(workers, tmp_path):
    cases, settings = growth_cases(4, steps=16), dt.ForecastSettings(model="gru-fc", epochs=10)
    dt.search(cases[:3], cases[3:], settings, tmp_path / "serial", trials=6)
    work = forecasting.search_steps(
        cases[:3], cases[3:], settings, tmp_path / "spread", trials=6, scheduler=workers[0]
    )
    killing(work, workers[1])
    assert (tmp_path / "spread/trials.csv").read_text() == (
        tmp_path / "serial/trials.csv"
    ).read_text()
