"""Chess's corners and its notation. python-chess gives the answers that are not published."""

import random
import re

import chess
import chex
import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import jaxzero
from jaxzero.api.games import perft
from jaxzero.arena.positions import read_suite

GAME = jaxzero.make("chess")
START = chess.STARTING_FEN
KIWIPETE = "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1"
MOST_MOVES = "R6R/3Q4/1Q4Q1/4Q3/2Q4Q/Q4Q2/pp1Q4/kBNN1KB1 w - - 0 1"


def outcome(text):
    state = GAME.parse_position(text)
    return GAME.rewards(state)[0] if GAME.is_terminal(state) else None


@pytest.mark.parametrize(
    ("fen", "depth", "nodes"),
    [(START, 4, 197_281), (KIWIPETE, 3, 97_862), (MOST_MOVES, 1, 218)],
)
def test_published_perft_counts(fen, depth, nodes):
    assert perft(GAME, fen, depth) == nodes


def test_perft_ignores_the_draw_rules():
    assert perft(GAME, "k7/8/8/8/8/8/8/7K w - - 100 80", 2) == 9


def test_en_passant_may_not_expose_the_king():
    with pytest.raises(ValueError, match="'d5e6' is illegal"):
        GAME.parse_position("8/8/8/r2Pp2K/8/8/4k3/8 w - e6 0 1 moves d5e6")


def test_an_en_passant_square_that_nobody_can_use_is_no_difference():
    assert outcome("1.e4 Nf6 2.Nf3 Ng8 3.Ng1 Nf6 4.Nf3 Ng8") is None
    assert outcome("1.e4 Nf6 2.Nf3 Ng8 3.Ng1 Nf6 4.Nf3 Ng8 5.Ng1") == 0


def test_one_that_can_be_used_is_a_difference_and_so_is_castling():
    assert outcome("e4 a6 e5 d5" + 2 * " Nf3 Nf6 Ng1 Ng8") is None
    assert outcome("e4 e5" + 2 * " Ke2 Nf6 Ke1 Ng8") is None


def test_mate_on_the_hundredth_quiet_ply_is_mate():
    assert outcome("k7/8/1K6/8/8/8/8/7R w - - 99 90 moves h1h8") == 1
    assert outcome("k7/8/1K6/8/8/8/8/7R w - - 99 90 moves h1h7") == 0


@pytest.mark.parametrize(
    ("fen", "moves"),
    [
        (KIWIPETE, "O-O O-O-O"),
        (KIWIPETE, "a4"),
        (KIWIPETE, "a4 bxa3"),
        (KIWIPETE, "a3 hxg2 a4 gxh1=N"),
    ],
)
def test_a_hash_equals_that_of_the_position_parsed_afresh(fen, moves):
    board = chess.Board(fen)
    for move in moves.split():
        board.push_san(move)
    played, afresh = map(GAME.parse_position, (f"{fen} moves {moves}", board.fen(en_passant="fen")))
    chex.assert_trees_all_equal((played.hash, played.boards), (afresh.hash, afresh.boards))


@pytest.mark.parametrize("seed", range(3))
def test_names_fens_and_observations_agree_with_python_chess(seed):
    board, state, choose = (
        chess.Board(KIWIPETE),
        GAME.parse_position(KIWIPETE),
        random.Random(seed).choice,
    )
    step, observe = jax.jit(GAME.step), jax.jit(GAME.observe)
    while not GAME.is_terminal(state) and board.ply() < 80:
        assert GAME.format_position(state) == board.fen()
        assert GAME.format_position(GAME.parse_position(board.fen())) == board.fen()
        assert set(GAME.legal_names(state)) == {move.uci() for move in board.legal_moves}
        planes, view = (
            np.asarray(observe(state))[::-1].reshape(64, 16),
            board if board.turn else board.mirror(),
        )
        pieces = [
            view.pieces(kind, side).tolist() for side in chess.COLORS for kind in chess.PIECE_TYPES
        ]
        np.testing.assert_array_equal(
            planes.T[:13], [*pieces, chess.SquareSet(view.castling_rights).tolist()]
        )
        np.testing.assert_allclose(planes[:, 15], board.halfmove_clock / 100, rtol=1e-6)
        move = choose(list(board.legal_moves))
        action = GAME.parse_move(state, move.uci().upper())
        assert GAME.parse_move(state, board.san(move)) == action
        assert GAME.format_move(state, action) == move.uci()
        state = step(state, action)
        board.push(move)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (START.replace("RNBQ", "RNXQ"), "'X', in rank 1, is not a piece"),
        (START.replace("pppppppp", "ppppppp"), "'ppppppp', rank 7, covers 7"),
        (START.replace("/8/8/", "/8/", 1), "has 7 ranks"),
        (START.replace("BQKB", "BKKB"), "White has 2 kings"),
        (START.replace("/8/P", "/Q7/P"), "White has more pawns and promoted"),
        (START.replace(" w ", " x "), "'x' should be w or b"),
        (START.replace("KQkq", "KQx"), "'KQx' should be"),
        (START.replace("BNR", "BN1"), "right 'K' needs the king on e1 and a rook on h1"),
        (START.replace(" - ", " e3 "), "'e3' should be - or an en passant square on rank 6"),
        (START.replace(" - ", " e6 "), "No pawn can just have crossed .* 'e6'"),
        (START.replace(" 0 ", " -3 "), "'-3' should be a count"),
        (START + " e2e4", "'e2e4' follows a whole FEN"),
        (START[:45], "After 'w' the FEN stops short"),
        ("P3k3/8/8/8/8/8/8/4K3 w - -", "'P3k3' puts a pawn on rank 8"),
        ("4k3/8/8/8/8/8/8/K3R3 w - -", "'w' gives White the move, but Black is in check"),
        ("8/8/8/8/8/8/8/Kk5R b - -", "the kings touch"),
        ("R3k2R/8/8/8/8/8/8/K3R3 b - -", "3 pieces give check"),
        ("e2e4 e7e9", "Move 2 .* 'e7e9' is not a move"),
        ("f3 e5 g4 Qh4# a3", "Move 5 .* 'a3' comes after the end"),
        ("Nf3 a6 d3 a5 Nd2", "'Nd2' could be f3d2 or b1d2"),
        ("7k/P7/8/8/8/8/8/K7 w - - moves a7a8", "'a7a8' is illegal .* a7a8q"),
    ],
)
def test_bad_text_names_the_token_at_fault(text, message):
    with pytest.raises(ValueError, match=message):
        GAME.parse_position(text)


@settings(max_examples=300)
@given(st.integers(0, len(KIWIPETE)), st.integers(0, 2), st.text("pPkKqQrn18/ -wbe36²", max_size=2))
def test_a_damaged_fen_is_refused_or_valid_to_python_chess(place, cut, patch):
    text = KIWIPETE[:place] + patch + KIWIPETE[place + cut :]
    try:
        board = chess.Board(GAME.format_position(GAME.parse_position(text)))
    except jaxzero.UsageError:
        return
    assert board.is_valid()
    squares = re.sub(r"\d", lambda run: "." * int(run[0]), text.split()[0]).replace("/", "")
    assert "".join(str(board).split()) == squares


def test_an_epd_file_is_a_positions_file(tmp_path):
    path = tmp_path / "mates.EPD"
    path.write_bytes(
        b'\xef\xbb\xbfMates in 1\r\n\r\nk7/8/1K6/8/8/8/8/6RR w - - id "bm a1"; bm Rh8# Rg8#;\r\n'
    )
    suite = read_suite(GAME, path)
    state = jax.tree.map(lambda x: x[0], suite.states)
    assert {GAME.format_move(state, a) for a in np.flatnonzero(suite.best)} == {"h1h8", "g1g8"}
