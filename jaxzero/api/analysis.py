"""Says what a player thinks of one position."""

from pathlib import Path
from typing import Any

import flax.linen as nn
import jax
import numpy as np

from jaxzero.api.games import position as parse_position
from jaxzero.api.parts import Named
from jaxzero.api.players import open_player
from jaxzero.errors import UsageError
from jaxzero.games import Drawable, Game, Notation


def analyze(
    player: str | Path,
    position: str | None = None,
    *,
    simulations: int | None = None,
    game: str | Game | None = None,
    network: str | nn.Module | None = None,
) -> dict[str, Any]:
    """Returns the best move, and the legal moves best first. Values are from the mover's side."""
    agent = open_player(player, Named(game, network), simulations).agent
    rules = agent.game
    state = parse_position(rules, position)
    if rules.is_terminal(state):
        raise UsageError(f"The game is over in the position {position!r}, so there is no move.")
    states = jax.tree.map(lambda x: x[None], state)
    found = jax.tree.map(lambda x: np.asarray(x)[0], agent.think(jax.random.key(0), states))
    legal = np.asarray(rules.legal_actions(state))
    prior = np.asarray(jax.nn.softmax(agent.predict(rules.observe(state)[None])[0][0], where=legal))

    def name(action: int) -> str:
        return rules.format_move(state, action) if isinstance(rules, Notation) else str(action)

    slots = zip(found.moves.tolist(), found.visits.tolist(), found.qvalues.tolist(), strict=True)
    used = (slot for slot in slots if slot[0] < rules.num_actions and legal[slot[0]])
    ranked = sorted(used, key=lambda s: (s[0] == found.action, s[1], prior[s[0]]), reverse=True)
    return {
        "best": name(int(found.action)),
        "value": float(found.action_value),
        "moves": [
            {"move": name(a), "prior": float(prior[a]), "visits": n, "value": q if n else None}
            for a, n, q in ranked
        ],
        "board": rules.draw(state) if isinstance(rules, Drawable) else None,
    }
