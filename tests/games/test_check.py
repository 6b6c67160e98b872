"""`check_game` catches games that are broken on purpose."""

import jax.numpy as jnp
import numpy as np
import pytest

import jaxzero
from jaxzero.games import Symmetry
from jaxzero.testing import ContractError, check_game
from tests.support import BREAKTHROUGH, NIM, SQUARES, changed

GOOD, CONNECT4 = jaxzero.make(NIM), jaxzero.make("connect4")
UPSIDE_DOWN = Symmetry(CONNECT4.grid.cells[::-1].ravel(), np.arange(7))
PLACING, MOVING = jaxzero.make(SQUARES), jaxzero.make(BREAKTHROUGH)


def assigning(self, board, row, column):
    board[row, column] = 1
    return board


BROKEN = {
    r"test_check.py, line \d+: `board\[row, column\] = 1`.* array.at": changed(
        PLACING, place=assigning
    ),
    "indexes with a mask": changed(PLACING, has_won=lambda _, b: b[b > 0].sum() > 3),
    r"int\(\), range\(\)": changed(GOOD, player=lambda _, s: int(s.player)),
    "NameError": changed(GOOD, observe=lambda _, s: undefined),
    "looks flipped: in all": changed(GOOD, rewards=lambda _, s: -GOOD.rewards(s)),
    "flipped for one side": changed(GOOD, rewards=lambda _, s: jnp.array([1.0, -1.0]) * s.just_won),
    "symmetry 1 is no symmetry: .* results": changed(PLACING, has_won=lambda _, b: b[0, 0] == 1),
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


@pytest.mark.parametrize("game", [GOOD, PLACING, MOVING], ids=lambda game: type(game).__name__)
def test_the_examples_pass(game):
    check_game(game)


def test_a_misere_game_passes_once_it_says_so():
    check_game(changed(GOOD, rewards=lambda _, s: -GOOD.rewards(s), unusual_rewards=True))


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (changed(MOVING, start=lambda _: [[0] * 5] * 6), r"start must return 6 rows of 6 cells"),
        (changed(PLACING, has_won=lambda _, b: b[0] == 1), r"end it with \.any"),
        (changed(PLACING, grid=(5, 5)), r"must be Grid\(rows, columns\)"),
        (changed(PLACING, move_names=lambda _: "abc"), "3 names for 25 actions"),
        (changed(MOVING, steps=((-1, 0), (-1, 1))), r"\(-1, 1\) has no mirror image"),
    ],
)
def test_slips_in_a_grid_game_are_named(game, message):
    with pytest.raises(jaxzero.UsageError, match=message):
        check_game(game)


@pytest.mark.parametrize("fault", BROKEN)
def test_a_fault_is_named(fault):
    with pytest.raises(ContractError, match=fault):
        check_game(BROKEN[fault])
