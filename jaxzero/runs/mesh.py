"""Compiles a learner's iteration as one function over all devices."""

import functools
import shutil
import timeit
from collections.abc import Callable, Sequence
from concurrent import futures
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from jaxtyping import Array

from jaxzero.compiling import QUICKLY
from jaxzero.errors import UsageError
from jaxzero.learners import Learner, Metrics
from jaxzero.learners.devices import AXIS
from jaxzero.networks import Weights


def pick_devices(count: int | None) -> list[jax.Device]:
    """`count` is for each host."""
    local = jax.local_devices()
    if count is not None and not 1 <= count <= len(local):
        raise UsageError(f"Cannot use {count} devices: JAX sees {describe(local)}.")
    return [x for host in range(jax.process_count()) for x in jax.local_devices(host)[:count]]


def describe(devices: Sequence[jax.Device]) -> str:
    hosts = len({device.process_index for device in devices})
    return f"{len(devices)} x {devices[0].device_kind}{f' on {hosts} hosts' * (hosts > 1)}"


def unused_gpu_warning() -> str | None:
    if jax.default_backend() == "cpu" and shutil.which("nvidia-smi"):
        return (
            "This machine has an NVIDIA driver, but JAX is on the CPU. To use the GPU, run "
            'pip install -e ".[cuda13]" in the jaxzero folder, or ".[cuda12]" for an older driver.'
        )
    return None


def _wrap(words: Any) -> Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")


class _Layout:
    """A learner's jitted functions on some devices."""

    def __init__(self, learner: Any, devices: Sequence[jax.Device], quick: bool) -> None:
        mesh, whole = Mesh(np.array(devices), (AXIS,)), PartitionSpec()
        specs = jax.tree.map(lambda split: PartitionSpec(AXIS) if split else whole, learner.split())
        self.shardings = jax.tree.map(lambda spec: NamedSharding(mesh, spec), specs)

        def iteration(state: Any, key: Array, progress: Array) -> tuple[Any, Metrics]:
            collect_key, update_key = jax.random.split(_wrap(key))
            state, played = learner.collect(state, collect_key, progress)
            state, learned = learner.update(state, update_key, progress)
            return state, played | learned

        def after_host(state: Any, key: Array, progress: Array, played: Any) -> tuple[Any, Metrics]:
            state, stored = learner.store(state, *played)
            state, learned = learner.update(state, jax.random.split(_wrap(key))[1], progress)
            return state, stored | learned

        def update_alone(state: Any, key: Array, progress: Array) -> tuple[Weights, Metrics]:
            state, learned = learner.update(state, _wrap(key), progress)
            return learner.weights(state), learned

        # mctx's loops fail the check of which values vary by device, so learners average their
        # own gradients.
        shard = functools.partial(
            jax.shard_map, mesh=mesh, in_specs=(specs, whole, whole), check_vma=False
        )
        outputs, options = (self.shardings, NamedSharding(mesh, whole)), QUICKLY if quick else None
        fused = functools.partial(
            jax.jit, donate_argnums=0, out_shardings=outputs, compiler_options=options
        )
        self.iteration = fused(shard(iteration, out_specs=(specs, whole)))
        with_moves = specs, whole, whole, (PartitionSpec(None, AXIS), PartitionSpec(AXIS))
        self.after_host = fused(shard(after_host, in_specs=with_moves, out_specs=(specs, whole)))
        self.update_alone = jax.jit(shard(update_alone, out_specs=whole), compiler_options=options)
        self.init = jax.jit(
            lambda key, weights: learner.init(_wrap(key), weights),
            out_shardings=self.shardings,
            compiler_options=QUICKLY,
        )
        self.compiling: futures.Future[Any] | None = None  # Of `iteration`, if begun early.


# Another seed of the same learner, or a resumed run, need not be traced and compiled again.
_layout = functools.lru_cache(maxsize=4)(_Layout)


class Program:
    """A learner, laid out on devices. Its whole random stream follows from the seed.

    A `host` plays in place of `collect`. It takes weights and a key's words, and returns moves as
    [time, slots] and an opinion of each slot, for the learner's `store`.
    """

    def __init__(
        self,
        learner: Learner,
        devices: Sequence[jax.Device],
        seed: int,
        host: Callable[[Weights, np.ndarray], Any] | None = None,
        quick: bool = False,
    ) -> None:
        self.learner, self._seed, self._host = learner, seed, host
        self._layout = _layout(learner, tuple(devices), quick)
        self.iteration = self._layout.iteration

    def start_compiling(self) -> None:
        """Compiles the iteration on another thread, so that setting a run up costs no more time."""
        if self._layout.compiling is None and self._host is None:
            lowered = self.iteration.lower(self.abstract_state(), *self.arguments(0, 0.0))
            pool = futures.ThreadPoolExecutor(1)
            self._layout.compiling = pool.submit(lowered.compile)
            pool.shutdown(wait=False)

    def is_compiling(self) -> bool:
        return self._layout.compiling is not None and not self._layout.compiling.done()

    def working_bytes(self) -> int:
        """Waits for the compiler, and says what a device needs beside the state. 0 if unknown."""
        found = self._layout.compiling and self._layout.compiling.result().memory_analysis()
        return found.temp_size_in_bytes if found else 0

    def init(self, weights: Weights | None = None) -> Any:
        return self._layout.init(self._key(0), weights)

    def abstract_state(self) -> Any:
        """Returns the state's shapes, types and shardings, without allocating it."""
        shapes = self._layout.init.eval_shape(self._key(0), None)
        return jax.tree.map(
            lambda x, sharding: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=sharding),
            shapes,
            jax.tree.broadcast(self._layout.shardings, shapes),
        )

    def _key(self, index: int) -> np.ndarray:
        # Any two words are a good key, since all that is drawn from it is hashed.
        return np.array([self._seed, index], np.uint32)

    def arguments(self, index: int, progress: float) -> tuple[Any, ...]:
        return self._key(index), np.float32(progress)

    def step(self, state: Any, index: int, progress: float) -> tuple[Any, Metrics]:
        """Runs iteration number `index`, from 1. The state passed in is used up."""
        if self._host:
            played = self._host(self.learner.weights(state), self._key(index))
            return self._layout.after_host(state, *self.arguments(index, progress), played)
        early = self._layout.compiling
        return (early.result() if early else self.iteration)(
            state, *self.arguments(index, progress)
        )

    def time_update(self, state: Any) -> float:
        """Returns the seconds that an iteration's `update` takes alone. The state is unchanged."""

        def update() -> None:
            jax.block_until_ready(self._layout.update_alone(state, *self.arguments(0, 0.0)))

        return min(timeit.repeat(update, number=1, repeat=3))
