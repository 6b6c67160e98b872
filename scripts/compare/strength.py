"""Time to strength: a short run of jaxzero against long runs of the reference recipe.

They meet on pgx's rules with equal simulations, each with its own search. The reference is trained
at several sizes, and its best is the one against which jaxzero scores least.
"""

import dataclasses
import statistics
import time
from pathlib import Path
from typing import Annotated, Any

import cyclopts
import flax.linen as nn
import jax
import jax.numpy as jnp
import pgx
import reference
from flax import serialization
from race import PGX_NAMES, train_cold

import jaxzero
from jaxzero.agents import Agent
from jaxzero.games.from_pgx import PgxGame, PgxState
from jaxzero.networks import Network
from jaxzero.search import PlaySettings

STOCK = PlaySettings(
    backend="mctx", method="gumbel", prior_scale=1, value_scale=0.1, rescale_values=True
)
SIZES = ("1x16x4", "1x32x4", "2x16x8", "2x32x4", "2x32x8", "2x32x16", "3x48x8")
Several = cyclopts.Parameter(consume_multiple=True)


@dataclasses.dataclass(frozen=True)
class SharedGo(PgxGame):
    """pgx's 17 planes, and then the five of `go9`."""

    def observe(self, state: PgxState) -> jax.Array:
        theirs = super().observe(state)
        own, other, white = theirs[..., 0], theirs[..., 1], theirs[..., -1]
        barred = ~(own | other | state.inner.legal_action_mask[:-1].reshape(own.shape))
        passed = jnp.full_like(own, state.inner._x.consecutive_pass_count > 0)
        return jnp.dstack([theirs, own, other, barred, ~white, passed])


@dataclasses.dataclass(frozen=True)
class Blinkered(Network):
    planes: tuple[int | None, int | None] = (None, None)  # The slice that it sees.

    __hash__ = Network.__hash__

    def predict(self, weights: Any, observations: jax.Array) -> Any:
        return super().predict(weights, observations[..., slice(*self.planes)])


def trained_reference(
    env: pgx.Env, size: str, minutes: float, folder: Path
) -> tuple[nn.Module, Any]:
    """Compiling counts as time, and the iteration that the clock interrupts is finished."""
    blocks, width, simulations = map(int, size.split("x"))
    net, path = reference.Net(env.num_actions, blocks, width), folder / f"{size}-{minutes:g}"
    if not path.exists():
        end = time.monotonic() + 60 * minutes
        training = reference.iterations(env, net, reference.Recipe(blocks, width, simulations), 0)
        weights = next(weights for weights in training if time.monotonic() > end)
        path.write_bytes(serialization.to_bytes(weights))
    return net, serialization.msgpack_restore(path.read_bytes())


def main(
    name: str,
    /,
    *settings: str,
    minutes: float = 1,
    reference_minutes: float = 20,
    sizes: Annotated[tuple[str, ...], Several] = SIZES,
    seeds: int = 3,
    simulations: int = 32,
    games: int = 400,
    positions: Path | None = None,
    out: Path = Path("runs/strength"),
) -> None:
    """Prints jaxzero's score against each reference.

    Args:
        name: connect4, othello or go9.
        settings: Changes to its config, as KEY=VALUE.
        minutes: For jaxzero, from an empty compilation cache.
        reference_minutes: For each reference.
        sizes: Of the references, as blocks x channels x simulations in training.
        seeds: How many runs jaxzero makes.
        simulations: For each move of the matches.
        games: In each match.
        positions: For connect4, a file on which each network is also scored, by stock search.
        out: Where players are kept, so that a second call trains only those that are missing.
    """
    env, folder = pgx.make(PGX_NAMES[name]), out / name
    folder.mkdir(parents=True, exist_ok=True)
    game, edge = (SharedGo(env), -5) if name == "go9" else (PgxGame(env), None)

    def score(title: str, network: Network, weights: Any) -> None:
        for count in (0, simulations) if positions else ():
            agent = Agent(weights, jaxzero.make(name), network, STOCK)
            rate = jaxzero.evaluate(agent, positions, simulations=count)["mistake_rate"]
            print(f"{title}: {rate:.1%} mistakes with {count} simulations", flush=True)

    ours = []
    for seed in range(seeds):
        agent = jaxzero.load(train_cold(name, minutes, seed, folder, settings))
        score(f"jaxzero, seed {seed}", agent.network, agent.weights)
        network = Blinkered(agent.network.module, game.num_actions, planes=(edge, None))
        ours.append(dataclasses.replace(agent, game=game, network=network))

    for size in sizes:
        net, weights = trained_reference(env, size, reference_minutes, folder)
        peer = Agent(weights, game, Blinkered(net, game.num_actions, planes=(None, edge)), STOCK)
        score(size, peer.network, weights)
        found = [jaxzero.match(own, peer, games=games, simulations=simulations) for own in ours]
        each = ", ".join(
            f"{x['score']:.0%} ({x['score_low']:.0%} to {x['score_high']:.0%})" for x in found
        )
        median = statistics.median(x["score"] for x in found)
        print(f"{name} against {size}: {median:.0%}, the median of {each}", flush=True)


if __name__ == "__main__":
    cyclopts.run(main)
