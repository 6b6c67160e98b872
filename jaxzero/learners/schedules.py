"""How self-play changes as a game goes on, and which of its moves get a full search."""

from typing import Annotated

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray
from pydantic import Field

from jaxzero.search import Heat, SearchSettings
from jaxzero.search.settings import Simulations
from jaxzero.settings import Amount, Count, Positive, Settings, Share, Whole


class SelfPlaySettings(Settings):
    games: Count = 512  # Played side by side, over all devices.
    moves: Count = 16  # Made in each of them in one iteration.
    opening: Whole = 0  # A game starts after 0 to this many random moves, which are not stored.
    # Then come moves drawn from the raw policy: on average, this times the board's width squared.
    policy_opening: Amount = 0.0
    cooling: Share = 1.0  # Multiplies the move temperature over as many moves as the board is wide.
    root_cooling: Share = 1.0  # Multiplies the root temperature over as many as it has cells.
    root_floor: Positive = 1.0  # Cooling takes the root temperature no lower than this.
    longest: Whole = 0  # A one-player episode is cut off after this many moves. 0 is no limit.

    @property
    def frames(self) -> int:
        """Counts the moves of one iteration."""
        return self.games * self.moves


class FastSettings(Settings):
    """Playout cap randomization: most moves get a quick search, and teach only the value."""

    share: Annotated[Share, Field(lt=1)] = 0.0  # Of all moves.
    simulations: Annotated[Simulations, Field(ge=1)] = 1
    temperature: Amount = 1.0  # Stands in for `temperature`, and for `gumbel_scale`.
    opening_factor: Amount = 0.5  # Shortens the raw-policy opening, in the same share of games.

    def search(self, full: SearchSettings) -> SearchSettings:
        """A fast search keeps its subtree, and does nothing at the root to explore."""
        plain = {"dirichlet_fraction": 0.0, "forced_playouts": 0.0, "root_first_play": 1.0}
        heat = {"temperature": self.temperature, "gumbel_scale": self.temperature}
        own = {"simulations": self.simulations, "reuse": True, "root_temperature": 1.0}
        return full.model_copy(update=plain | heat | own)

    def count(self, moves: int) -> int:
        """Says how many of an iteration's moves are fast. One at least is not."""
        return min(round(self.share * moves), moves - 1)

    def draw(self, key: PRNGKeyArray, moves: int) -> Bool[Array, " moves"]:
        """Marks the fast moves. All games share the marks, so none waits for a slower search."""
        return jax.random.permutation(key, moves) < self.count(moves)


def opening_length(
    uniform: Float[Array, " 2"], width: Array, settings: SelfPlaySettings, fast: FastSettings
) -> Int[Array, ""]:
    """Draws a number of raw-policy moves from a geometric distribution that starts at 0."""
    factor = jnp.where(uniform[0] < fast.share, fast.opening_factor, 1)
    mean = settings.policy_opening * factor * width**2
    return (-jnp.log1p(-uniform[1]) / jnp.log1p(1 / mean)).astype(jnp.int32)


def heat(
    settings: SelfPlaySettings,
    root_temperature: float,
    ply: Int[Array, " slots"],
    opening: Int[Array, " slots"] | int,
    rows: Float[Array, " slots"],
    columns: Float[Array, " slots"],
) -> Heat:
    """Returns how far each game has cooled. The clock for moves starts halfway into its opening."""
    root = move = None
    if settings.root_cooling < 1:
        floor = min(settings.root_floor / root_temperature, 1)
        root = jnp.maximum(floor, settings.root_cooling ** (ply / (rows * columns)))
    if settings.cooling < 1:
        move = jnp.minimum(settings.cooling ** ((ply - opening / 2) / columns), 1e6)
    return Heat(root, move)
