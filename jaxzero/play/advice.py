"""A search's findings by name, as `analyze`, hints and the page show them."""

from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float

from jaxzero.agents import Searcher
from jaxzero.agents.thinker import Option, Thought
from jaxzero.games import State
from jaxzero.play.line import legal_moves


def advise(searcher: Searcher, state: State, thought: Thought) -> dict[str, Any]:
    """Lists all legal moves, the best first. Values are from the mover's side."""
    names = {action: name for name, action in legal_moves(searcher.game, state).items()}
    logits = np.asarray(_logits(searcher.with_settings(simulations=0), state), float)[[*names]]
    odds = np.exp(logits - logits.max())
    prior = dict(zip(names, (odds / odds.sum()).tolist(), strict=True))
    searched = {option.action for option in thought.options}
    pruned = sorted(names.keys() - searched, key=lambda action: -prior[action])
    return {
        "best": names[thought.action],
        "value": thought.value,
        "moves": [
            {"move": names[action], "prior": prior[action], "visits": visits, "value": value}
            for action, visits, value, _ in (*thought.options, *map(Option, pruned))
        ],
    }


@jax.jit
def _logits(searcher: Searcher, state: State) -> Float[Array, " actions"]:
    """The network's own, which search scales and tactics prune."""
    states, keys = jax.tree.map(lambda x: x[None], state), jax.random.split(jax.random.key(0), 1)
    return searcher.judge(states, keys).logits[0]
