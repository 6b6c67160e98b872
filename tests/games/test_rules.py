"""The rules, against OpenSpiel and published counts."""

import jax
import numpy as np
import pyspiel
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxzero
from jaxzero.api.bench import record_moves, replay_moves
from jaxzero.games import GAMES
from jaxzero.games.bitboard import Bitboard, unpack
from jaxzero.games.perft import perft

OPEN_SPIEL = {"connect4": "connect_four", "tictactoe": "tic_tac_toe"}


@pytest.mark.parametrize("name", GAMES)
def test_every_game_keeps_the_contract(name):
    jaxzero.testing.check_game(jaxzero.make(name))


@pytest.mark.parametrize("name", GAMES)
def test_random_games_agree_with_open_spiel(name):
    game, referee = jaxzero.make(name), pyspiel.load_game(OPEN_SPIEL[name])
    moves = np.asarray(record_moves(game, 5000))
    legal, boards, rewards, over = jax.device_get(replay_moves(game, moves, keep_all=True))
    results = set()
    for index, line in enumerate(moves.T):
        state = referee.new_initial_state()
        for time, move in enumerate(line):
            state.apply_action(move)
            assert over[time, index] == state.is_terminal()
            assert np.flatnonzero(legal[time, index]).tolist() == state.legal_actions()
            assert rewards[time, index].tolist() == state.returns()
            if state.is_terminal():
                break
        marks = np.array([list(row) for row in str(state).split()])
        own, other = "ox" if time % 2 == 0 else "xo"
        assert np.array_equal(boards[time, index, ..., 0], marks == own)
        assert np.array_equal(boards[time, index, ..., 1], marks == other)
        results.add(state.returns()[0])
    assert results == {-1, 0, 1}


def positions_by_ply(game, plies):
    step, legal = jax.jit(jax.vmap(game.step)), jax.jit(jax.vmap(game.legal_actions))
    states, counts = game.parse_positions([""]), [1]
    for _ in range(plies):
        parents, actions = np.nonzero(legal(states))
        states = jax.device_get(step(jax.tree.map(lambda x, p=parents: x[p], states), actions))
        unique = np.unique(np.stack(jax.tree.leaves(states), 1), axis=0, return_index=True)[1]
        states = jax.tree.map(lambda x, u=unique: x[u], states)
        counts.append(len(unique))
    return counts


def test_connect4_positions_by_ply():
    counts = positions_by_ply(jaxzero.make("connect4"), 8)
    assert counts == [1, 7, 49, 238, 1120, 4263, 16422, 54859, 184275]


def test_tictactoe_has_5478_positions_and_255168_games():
    game = jaxzero.make("tictactoe")
    assert sum(positions_by_ply(game, 9)) == 5478
    # Games that end on each move from the fifth; the sequences that go on are the rest.
    sequences = [perft(game, game.parse_position(""), depth) for depth in range(10)]
    going_on = [sequences[ply + 1] // (9 - ply) for ply in range(9)] + [0]
    assert sum(np.subtract(sequences, going_on)) == 255_168


@given(st.integers(0, 2**96 - 1), st.integers(0, 100))
def test_bitboards_shift_like_python_integers(number, distance):
    def board(value):
        return Bitboard.of([bit for bit in range(96) if value >> bit & 1], 96)

    assert board(number) >> distance == board(number >> distance)
    assert board(number) << distance == board(number << distance)
    assert unpack([board(number)], np.array([distance % 96])).item() == number >> distance % 96 & 1
