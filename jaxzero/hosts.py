"""Several processes that train as one. With a single process, all of this is trivial."""

import os
import re

import jax
import numpy as np
from jax.experimental import multihost_utils
from jaxtyping import Float

from jaxzero.errors import UsageError

_SILENCE_SECONDS = 30  # After which a host counts as dead.


def join(coordinator: str, hosts: int | None, index: int | None) -> None:
    """Waits for the other hosts. It must come before any use of a device.

    With "auto", JAX asks the cluster who they are, which on a cloud calls its metadata server.
    """
    jax.config.update("jax_enable_preemption_service", False)  # It would take SIGTERM.
    patience = {"heartbeat_timeout_seconds": _SILENCE_SECONDS}
    if coordinator == "auto":
        try:
            return jax.distributed.initialize(None, hosts, index, **patience)  # type: ignore[arg-type]
        except ValueError:
            raise UsageError("JAX found no cluster. Give --coordinator HOST:PORT.") from None
    if not (port := re.fullmatch(r"\S+:([0-9]{1,5})", coordinator)) or not 0 < int(port[1]) < 2**16:
        raise UsageError(f"--coordinator must be HOST:PORT or auto, not {coordinator!r}.")
    if hosts is None or index is None or not 0 <= index < hosts:
        raise UsageError("--coordinator needs --hosts N, and a --host-index from 0 to N - 1.")
    # Left to itself, the coordinator listens on every interface.
    bind = os.environ.get("JAX_COORDINATOR_BIND_ADDRESS", coordinator)
    jax.distributed.initialize(
        coordinator,
        hosts,
        index,
        cluster_detection_method="deactivate",
        coordinator_bind_address=bind,
        **patience,  # type: ignore[arg-type]
    )


def are_several() -> bool:
    return jax.process_count() > 1


def leads() -> bool:
    """Says whether this is the one process that measures, logs and keeps the time."""
    return jax.process_index() == 0


def gather(*numbers: float) -> Float[np.ndarray, "hosts numbers"]:
    """Waits for every host, and returns the numbers of each, in float32."""
    own = np.array([numbers], np.float32)
    return multihost_utils.process_allgather(own, tiled=True) if are_several() else own
