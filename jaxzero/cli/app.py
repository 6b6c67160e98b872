"""What all commands share."""

import contextlib
import dataclasses
import json
import sys
from collections.abc import Iterator
from typing import Annotated, Any

from cyclopts import App, Parameter


def _version() -> str:
    from importlib.metadata import version

    return version("jaxzero")


app = App(
    name="jaxzero",
    help="Teaches itself board games. Start with: jaxzero train",
    version=_version,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
)

Json = Annotated[bool, Parameter(name="--json", help="Print one JSON object and nothing else.")]


@Parameter(name="*")
@dataclasses.dataclass
class Own:
    game: str | None = None
    """Your own game, as FILE.py:Class, if the run uses one; or the game for a baseline."""
    network: str | None = None
    """Your own Linen module, as FILE.py:Class, if the run uses one."""


@contextlib.contextmanager
def working(devices: int | None = None) -> Iterator[None]:
    """Sets JAX up for a command, and keeps whatever the user's code prints out of the result."""
    import logging

    import jax
    import platformdirs

    logging.getLogger("absl").setLevel(logging.CRITICAL)  # Orbax logs the errors that it raises.

    if jax.config.values["jax_compilation_cache_dir"] is None:
        jax.config.update("jax_compilation_cache_dir", platformdirs.user_cache_dir("jaxzero"))
        jax.config.update("jax_compilation_cache_max_size", 2**30)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.04)
    # A CPU can stand in for several devices, to try a sharded run.
    if devices and max(jax.config.values["jax_num_cpu_devices"], 1) < devices <= 64:
        jax.config.update("jax_num_cpu_devices", devices)
    with contextlib.redirect_stdout(sys.stderr):
        yield


def report(result: dict[str, Any], as_json: bool, text: str) -> None:
    print(json.dumps(result) if as_json else text, flush=True)
