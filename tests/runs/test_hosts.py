"""Two processes of two CPU devices each, with a coordinator on loopback and no detection."""

import json
import signal
import socket
import subprocess
import sys
import time

import chex
import jax
import numpy as np
import pytest

import jaxzero
from jaxzero.storage import RunFolder
from tests.support import TINY, TINY_WORDS, checkpoint, rows_of

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="JAX joins CPUs on Linux only.")


@pytest.fixture
def start(tmp_path):
    started = []

    def both(*words):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        command = [sys.executable, "-m", "jaxzero", "train", *TINY_WORDS, *words, "--json"]
        command += ["--out", tmp_path, "--devices", "2", "--coordinator", address, "--hosts", "2"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.extend(subprocess.Popen([*command, "--host-index", i], **pipes) for i in "01")
        return started[-2:]

    yield both
    for process in started:
        process.kill()
        process.communicate()


def wait_for(condition, processes):
    while not condition():
        assert all(process.poll() is None for process in processes), processes[0].communicate()
        time.sleep(0.1)


def test_two_hosts_train_as_four_devices_stop_together_and_outlive_a_death(start, tmp_path):
    run, words = RunFolder(tmp_path), ("monitor.save_seconds=0.5", "--iterations", "1000000")
    hosts = start(*words)
    wait_for(lambda: len(run.checkpointed()) > 1, hosts)
    hosts[1].send_signal(signal.SIGTERM)
    ends = [json.loads(host.communicate(timeout=120)[0]) for host in hosts]
    assert [host.returncode for host in hosts] == [130, 130]
    # Each host works out the norm of its own copy of the weights.
    assert len({(end["iteration"], end["weight_norm"]) for end in ends}) == 1
    stopped = ends[0]["iteration"]
    assert run.checkpointed()[-1] == len(rows_of(tmp_path)) == stopped

    hosts = start(*words)
    wait_for(lambda: run.checkpointed()[-1] > stopped, hosts)
    hosts[0].kill()
    assert "lost one of its hosts" in hosts[1].communicate(timeout=120)[1]
    assert hosts[1].returncode

    saved = run.checkpointed()[-1]
    before = checkpoint(tmp_path, saved)["replay"]
    assert jaxzero.train(out=tmp_path, iterations=saved + 1, devices=1)["finished"]
    after = checkpoint(tmp_path, saved + 1)["replay"]
    old = (after["cursor"] + np.arange(320 // 16 - 8)) % (320 // 16)  # What one iteration leaves.
    chex.assert_trees_all_equal(
        *(jax.tree.map(lambda x: x[:, old], r["data"]) for r in (before, after))
    )

    alone = []
    jaxzero.train(out=tmp_path / "alone", iterations=1, overrides=TINY, on_metrics=alone.append)
    first = rows_of(tmp_path)[0]
    assert first == pytest.approx({name: alone[0][name] for name in first}, rel=1e-3)
