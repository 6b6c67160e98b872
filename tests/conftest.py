import gc
import os
import shutil
import tempfile

import jax
import pytest
from hypothesis import settings

import jaxzero
from tests.support import TINY

# Tests and the commands that they start share one compilation cache, and never the user's.
if "PYTEST_XDIST_WORKER" not in os.environ:
    _cache = tempfile.TemporaryDirectory()
    os.environ["JAX_COMPILATION_CACHE_DIR"] = _cache.name
jax.config.update("jax_compilation_cache_dir", os.environ["JAX_COMPILATION_CACHE_DIR"])
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.1)
# Four CPU stand-ins serve for several devices. JAX_PLATFORMS=cuda runs the tests on a GPU instead.
os.environ.setdefault("JAX_PLATFORMS", "cpu")
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
jax.config.update("jax_platforms", os.environ["JAX_PLATFORMS"])
jax.config.update("jax_num_cpu_devices", 4)
# Compiling is nearly all of the tests' time.
os.environ["JAX_DISABLE_MOST_OPTIMIZATIONS"] = str(os.environ["JAX_PLATFORMS"] == "cpu")
jax.config.update("jax_disable_most_optimizations", os.environ["JAX_PLATFORMS"] == "cpu")
gc.set_threshold(200_000)  # Tracing makes many objects, and few of them are garbage.

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def tiny_run(tmp_path_factory):
    """A finished Connect Four run of a few iterations. Tests must not change it."""
    out = tmp_path_factory.mktemp("runs") / "tiny"
    jaxzero.train("connect4", out=out, iterations=6, overrides=TINY, devices=1)
    return out


@pytest.fixture
def copy(tiny_run, tmp_path):
    return shutil.copytree(tiny_run, tmp_path / "copy")


def pytest_addoption(parser):
    parser.addoption(
        "--thorough",
        action="store_true",
        help="Play more games against referees, and lower all configs.",
    )
