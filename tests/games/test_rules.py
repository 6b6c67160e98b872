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
from jaxzero.games.bitboard import Bitboard, pack, set_bits, unpack
from jaxzero.games.perft import perft

OPEN_SPIEL = {"connect4": "connect_four", "tictactoe": "tic_tac_toe"}


@pytest.mark.parametrize("name", GAMES)
def test_every_game_keeps_the_contract(name):
    jaxzero.testing.check_game(jaxzero.make(name), games=4 if name == "go19" else 16)


@pytest.mark.parametrize("name", OPEN_SPIEL)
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


@pytest.mark.parametrize("size", [5, 65, 700])
def test_set_bits_lists_what_numpy_finds(size):
    masks = np.random.default_rng(0).random((200, size)) < np.linspace(0, 1, 200)[:, None] ** 3
    for mask, listed in zip(
        masks, np.asarray(jax.jit(jax.vmap(lambda m: set_bits(pack(m), 40)))(masks)), strict=True
    ):
        assert listed[listed < size].tolist() == np.flatnonzero(mask)[:40].tolist()


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("othello", [4, 12, 56, 244, 1396, 8200, 55092, 390216, 3005288]),
        ("checkers", [7, 49, 302, 1469, 7361, 36768, 179740, 845931]),
    ],
)
def test_published_perft_counts(name, counts):
    game = jaxzero.make(name)
    assert [perft(game, game.parse_position(""), d + 1) for d in range(len(counts))] == counts


def outcome(game, text):
    state = game.parse_position(text)
    return game.rewards(state)[0] if game.is_terminal(state) else None


def test_othello_can_end_with_empty_squares_and_equal_discs_draw():
    game = jaxzero.make("othello")
    assert outcome(game, "e6f4e3f6g5d6e7f5c5") == 1  # The shortest game.
    apart = "O" * 4 + "-" * 23 + "XX------XX" + "-" * 27
    assert outcome(game, f"{apart} X") == 0
    owners = game.ownership(game.parse_position(f"{apart} O"))
    assert owners.ravel().tolist() == ["X-O".index(mark) - 1 for mark in apart]


def test_in_checkers_crowning_ends_the_turn_and_a_chain_keeps_to_one_piece():
    game = jaxzero.make("checkers")
    assert game.player(game.parse_position('[FEN "B:W26,27:B22"] 22x31')) == 1
    assert game.player(game.parse_position('[FEN "B:W26,27:BK22"] 22x31')) == 0
    assert list(game.legal_names(game.parse_position('[FEN "B:W6,15,8:B1,4"] 1x10'))) == ["10x19"]


def test_checkers_is_drawn_after_forty_moves_each_of_only_kings():
    game, shuffle = jaxzero.make("checkers"), " 1-5 32-28 5-1 28-32"
    assert outcome(game, '[FEN "B:WK32:BK1,4"]' + 19 * shuffle + " 1-5 32-28 5-1") is None
    assert outcome(game, '[FEN "B:WK32:BK1,4"]' + 20 * shuffle) == 0
    assert outcome(game, '[FEN "B:WK32:BK1,4"]' + 19 * shuffle + " 4-8 32-28 1-5 28-32") is None


def test_go_bars_a_ko_and_suicide_but_not_retaking_after_two_stones_fall():
    game = jaxzero.make("go9")
    assert "A1" not in game.legal_names(game.parse_position("A2 J9 B1"))
    ko = "B2 C2 A1 D1 C1 B1"
    assert "C1" not in game.legal_names(game.parse_position(ko))
    assert "C1" in game.legal_names(game.parse_position(f"{ko} J9 J8"))
    assert "C1" in game.legal_names(game.parse_position("B2 C2 A1 D2 D1 E1 C1 B1"))
    # In this order the same capture would bring back the board of three moves ago.
    assert "C1" not in game.legal_names(game.parse_position("B2 C2 A1 D2 C1 E1 D1 B1"))


def test_go_scores_by_area_with_komi():
    wall = "C1 D1 C2 D2 C3 D3 C4 D4 C5 D5 pass pass"  # 15 points to 10.
    games = [jaxzero.make("go9", size=5, komi=komi) for komi in (4.5, 5, 5.5)]
    assert [outcome(game, wall) for game in games] == [1, 0, -1]
    assert games[0].ownership(games[0].parse_position(wall)).tolist() == 5 * [[1, 1, 1, -1, -1]]


def test_a_swap_in_hex_mirrors_the_stone_and_is_offered_once():
    game = jaxzero.make("hex", size=3)
    state = game.parse_position("c1 swap")
    assert game.draw(state).splitlines() == [" 1 . . .", "  2 . . .", "   3 O . .", "      a b c"]
    assert game.player(state) == 0
    assert "swap" not in game.legal_names(state)
