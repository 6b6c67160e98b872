"""`check_game` catches games that are broken on purpose."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero
from jaxzero.games import Symmetry
from jaxzero.testing import ContractError, check_game
from tests.support import NIM, changed

GOOD, CONNECT4 = jaxzero.make(NIM), jaxzero.make("connect4")
UPSIDE_DOWN = Symmetry(CONNECT4.grid.cells[::-1].ravel(), np.arange(7))
BROKEN = {
    "Python `if`": changed(GOOD, player=lambda _, s: 1 if s.player else 0),
    "step changes state.stones from int32": changed(
        GOOD, step=lambda _, s, a: s._replace(stones=s.stones - 1.0)
    ),
    "no legal move": changed(GOOD, legal_actions=lambda _, s: jnp.arange(2, 5) <= s.stones),
    "legal_actions must return": changed(GOOD, legal_actions=lambda _, s: jnp.ones(3)),
    "sum to zero": changed(GOOD, rewards=lambda _, s: jnp.ones(2) * s.just_won),
    "after the end must pay nothing": changed(
        GOOD, rewards=lambda _, s: jnp.array([1.0, -1.0]) * (s.stones == 0)
    ),
    "player 0 must start": changed(GOOD, player=lambda _, s: 1 - s.player),
    "not over after max_steps": changed(GOOD, max_steps=3),
    "more than max_legal_actions": changed(GOOD, max_legal_actions=2),
    "symmetry 0 is no symmetry": changed(CONNECT4, symmetries=lambda _: [UPSIDE_DOWN]),
}


def test_the_example_passes():
    check_game(GOOD)


@pytest.mark.parametrize("fault", BROKEN)
def test_a_fault_is_named(fault):
    with pytest.raises(ContractError, match=fault):
        check_game(BROKEN[fault])
