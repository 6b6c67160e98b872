"""Throughput on this machine: of the rules, of search, and of training."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jaxtyping import Array, Int, PRNGKeyArray

from jaxzero.agents import Agent
from jaxzero.api.config import Flat, with_overrides
from jaxzero.api.methods import make_learner, with_extras
from jaxzero.api.parts import Named, check_searchable, observation_of
from jaxzero.api.sizing import check_shares, new_config
from jaxzero.games import Game, State
from jaxzero.games.batch import random_actions
from jaxzero.learners import AlphaZero, losses
from jaxzero.learners.batches import Batch, Ownership, Policy
from jaxzero.learners.devices import AXIS
from jaxzero.networks import Network
from jaxzero.runs import memory, mesh
from jaxzero.search import SearchSettings


def compile_timed(function: Callable[..., Any], *arguments: Any) -> tuple[Callable[[], Any], float]:
    """Returns a call that waits for its result, and the seconds that compiling took."""
    began = time.perf_counter()
    compiled = jax.jit(function).lower(*arguments).compile()
    return lambda: jax.block_until_ready(compiled(*arguments)), time.perf_counter() - began


def time_in_turn(
    calls: list[Callable[[], Any]], rounds: int, least: float = 0.1
) -> list[list[float]]:
    """Returns each call's seconds in each round. Taking turns evens out a drifting machine."""

    def seconds(call: Callable[[], Any]) -> float:
        began, count = time.perf_counter(), 0
        while not count or time.perf_counter() - began < least:
            call()
            count += 1
        return (time.perf_counter() - began) / count

    return [
        list(times) for times in zip(*(map(seconds, calls) for _ in range(rounds)), strict=True)
    ]


def _starts(game: Game, batch: int) -> State:
    return jax.vmap(game.init)(jax.random.split(jax.random.key(0), batch))


def random_games(game: Game, batch: int, longest: int) -> tuple[State, Int[Array, "time batch"]]:
    """Returns where random games lead, and their moves."""

    def move(states: State, key: PRNGKeyArray) -> tuple[State, Array]:
        actions = random_actions(game, key, states)
        return jax.vmap(game.step)(states, actions), actions

    keys = jax.random.split(jax.random.key(1), min(game.max_steps, longest))
    return jax.lax.scan(move, _starts(game, batch), keys)


def record_moves(game: Game, batch: int, longest: int = 200) -> Int[Array, "time batch"]:
    """Returns the moves of random games, so that choosing them is not what gets timed."""
    return random_games(game, batch, longest)[1]


def replay(
    step: Callable[[State, Array], State],
    view: Callable[[State], Any],
    states: State,
    moves: Int[Array, "time batch"],
    keep_all: bool,
) -> Any:
    """Steps a batch through recorded moves, working out the view of every position.

    It returns them all if `keep_all`, which adds the cost of fresh memory. Otherwise each view
    overwrites the one before, as in self-play.
    """

    def move(carry: tuple[State, Any], actions: Array) -> tuple[Any, Any]:
        states = jax.vmap(step)(carry[0], actions)
        seen = jax.vmap(view)(states)
        return ((states, None), seen) if keep_all else ((states, seen), None)

    blank = jax.tree.map(jnp.zeros_like, jax.eval_shape(jax.vmap(view), states))
    start = states, None if keep_all else blank
    (_, last), every = jax.lax.scan(move, start, moves)
    return every if keep_all else last


def replay_moves(game: Game, moves: Int[Array, "time batch"], keep_all: bool = False) -> Any:
    """The view is the legal mask, the observation, the rewards and the end flag."""
    calls = game.legal_actions, game.observe, game.rewards, game.is_terminal
    starts = _starts(game, moves.shape[1])
    return replay(game.step, lambda state: [call(state) for call in calls], starts, moves, keep_all)


def _rate(
    about: Flat, unit: str, count: int, function: Callable[..., Any], *arguments: Any
) -> Flat:
    call, compiling = compile_timed(function, *arguments)
    seconds = statistics.median(time_in_turn([call], 5)[0])
    return about | {f"{unit}_per_second": count / seconds, "compile_seconds": compiling}


def bench_games(game: Game) -> list[Flat]:
    def rate(batch: int) -> Flat:
        moves = record_moves(game, batch)
        return _rate({"batch": batch}, "steps", moves.size, lambda m: replay_moves(game, m), moves)

    return [rate(batch) for batch in (1, 1024, 4096)]


class _Trivial(nn.Module):
    """Two thin linear maps, so that what is timed is the search and the rules."""

    num_actions: int

    @nn.compact
    def __call__(self, observations: Array) -> tuple[Array, Array]:
        features = nn.Dense(4)(observations.reshape(len(observations), -1))
        return nn.Dense(self.num_actions)(features), jnp.tanh(features[:, 0])


def bench_search(game: Game, name: str) -> list[Flat]:
    check_searchable(game, name)
    network = Network(_Trivial(game.num_actions), game.num_actions)
    key, shape = jax.random.key(0), observation_of(game).shape
    weights = network.init(key, jnp.zeros(shape))

    def rate(method: str, batch: int, simulations: int) -> Flat:
        about = {"method": method, "simulations": simulations}
        agent = Agent(weights, game, network, SearchSettings.checked(about | {"considered": 16}))
        arguments = agent, key, _starts(game, batch)
        return _rate(
            about | {"batch": batch}, "simulations", batch * simulations, Agent.act, *arguments
        )

    many = 1024 if game.max_legal_actions < 100 else 256
    sizes = [(many, 4), (many, 32), (many, 200), (1, 800)]
    return [rate(method, *size) for method in ("gumbel", "puct") for size in sizes]


def bench_train(source: str, overrides: Flat, devices: int | None) -> list[Flat]:
    """Times the same iteration on all the devices, and on each power of two below that."""
    chosen = mesh.pick_devices(devices)
    counts = sorted({len(chosen), *(1 << n for n in range(len(chosen).bit_length()))}, reverse=True)
    rows = [_bench_iteration(source, overrides, chosen[:count]) for count in counts]
    alone = rows[-1]["iteration_seconds"]
    return [row | {"speedup": alone / row["iteration_seconds"]} for row in rows]


def _bench_iteration(source: str, overrides: Flat, chosen: list[jax.Device]) -> Flat:
    """Times a config's iteration and, for AlphaZero, its network and optimizer work alone."""
    profile = "cpu" if chosen[0].platform == "cpu" else "gpu"
    asked = with_overrides(source, profile, overrides)
    config = new_config(source, asked | {"profile": profile})
    check_shares(config, len(chosen))
    named = Named(asked.get("game.name"), asked.get("network.name"))
    learner = make_learner(config, named.make_game(config), named)
    program = mesh.Program(with_extras(config, learner, asked.get("learner")), chosen, 0)
    memory.check(memory.state_bytes(program.abstract_state(), config.replays), chosen)
    state, began = program.init(), time.perf_counter()

    def iterate() -> None:
        nonlocal state
        state = jax.block_until_ready(program.step(state, 0, 0.0))[0]

    iterate()
    compiling = time.perf_counter() - began
    calls: list[Callable[[], Any]] = [iterate]
    if isinstance(learner, AlphaZero) and not config.learner:
        student = (state.contender if config.gate.enabled else state).student
        calls.append(_network_alone(learner, jax.device_get(student), len(chosen)))
    whole, *alone = time_in_turn(calls, 9, least=0.5)
    seconds, work = statistics.median(whole), learner.work()
    shares = [n / w for network in alone for n, w in zip(network, whole, strict=True)]
    return {
        "devices": len(chosen),
        "iteration_seconds": seconds,
        "frames_per_second": work["frames"] / seconds,
        "evaluations_per_second": work["evaluations"] / seconds,
        "network_share": statistics.median(shares) if shares else None,
        "compile_seconds": compiling,
    }


def _network_alone(learner: AlphaZero, student: Any, devices: int) -> Callable[[], Any]:
    """Returns one device's share of an iteration's evaluations and updates, on blank inputs."""
    shape, actions = observation_of(learner.game).shape[1:], learner.game.num_actions
    search, size = learner.search, learner.optimizer.batch // devices
    wide = search.method == "gumbel" and search.backend == "jaxzero"
    lanes = learner.selfplay.games * (
        min(search.considered, search.simulations, actions) if wide else 1
    )
    calls = round(learner.work()["evaluations"] / lanes)
    leaves = jnp.zeros((calls, lanes // devices, *shape), bool)
    blank = jnp.ones((learner.optimizer.updates, size, learner.agent({}).slots))
    boards, heads = jnp.zeros((*blank.shape[:2], *shape), bool), learner.network.heads
    policy = Policy(blank.astype(jnp.int32), blank > 0, blank)
    batches = Batch(boards, policy, jnp.ones((*blank.shape[:2], 3)))
    if "reply" in heads:
        batches = batches._replace(reply=policy)
    if "ownership" in heads:
        owners = Ownership(boards[..., 0].astype(jnp.int8), policy.legal[..., 0])
        batches = batches._replace(ownership=owners)

    def work(student: Any, leaves: Array, batches: Batch) -> Any:
        def learn(student: Any, batch: Batch) -> Any:
            loss = losses.of_weights(learner.network, batch, jax.random.key(0), learner.optimizer)
            return student.step(loss, learner.optimizer, learner.dtype, jnp.float32(0))

        predictions = jax.lax.map(lambda x: learner.network.predict(student.weights, x), leaves)
        return predictions, jax.lax.scan(learn, student, batches)

    one = jax.sharding.Mesh(jax.devices()[:1], (AXIS,))
    sharded = jax.shard_map(work, mesh=one, in_specs=jax.P(), out_specs=jax.P(), check_vma=False)
    return compile_timed(sharded, jax.device_put(student), leaves, batches)[0]
