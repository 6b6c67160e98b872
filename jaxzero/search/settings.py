"""How to search."""

from typing import Annotated, Literal

from pydantic import Field

from jaxzero.settings import Amount, Count, Positive, Settings, Share, Whole

MAX_SIMULATIONS = 100_000
Simulations = Annotated[Whole, Field(le=MAX_SIMULATIONS)]


class SearchSettings(Settings):
    """The defaults are for self-play: a tiny search, with noise."""

    method: Literal["gumbel", "puct"] = "gumbel"
    backend: Literal["jaxzero", "mctx"] = "jaxzero"
    simulations: Simulations = 4
    prior_scale: Positive = 0.5  # Multiplies the network's logits. Below 1 it flattens the prior.
    proofs: bool = True  # Back up proven wins, draws and losses exactly.
    reuse: bool = True  # Keep the chosen move's subtree for the next search.

    # Gumbel search
    considered: Count = 4  # How many root moves enter sequential halving.
    gumbel_scale: Amount = 1.0
    value_scale: Positive = 0.24  # Q counts this much times (50 + the most visits), in logits.
    rescale_values: bool = False  # Stretch a node's Q values over [0, 1] first.

    # PUCT search
    exploration: Positive = 2.0
    first_play_penalty: Amount = 0.1  # An unvisited move starts this far below its parent.
    dirichlet_alpha: Positive = 1.0
    dirichlet_fraction: Share = 0.25
    temperature: Amount = 1.0  # Moves are drawn by visits ** (1 / temperature).


class PlaySettings(SearchSettings):
    """The defaults are for playing well: a larger search, with no noise."""

    method: Literal["gumbel", "puct"] = "puct"
    simulations: Simulations = 200
    prior_scale: Positive = 0.7
    considered: Count = 16
    gumbel_scale: Amount = 0.0
    dirichlet_fraction: Share = 0.0
    temperature: Amount = 0.0
