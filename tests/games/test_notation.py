import chex
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxzero

CONNECT4, TICTACTOE = jaxzero.make("connect4"), jaxzero.make("tictactoe")


def test_case_and_spaces_do_not_matter():
    chex.assert_trees_all_equal(
        CONNECT4.parse_position(" 4 45  3"), CONNECT4.parse_position("4453")
    )
    chex.assert_trees_all_equal(*map(TICTACTOE.parse_position, ["B2   a1 ", "b2 a1"]))


def test_drawings():
    assert TICTACTOE.draw(TICTACTOE.parse_position("a1 c3 b1")).splitlines() == [
        " 3 . . O",
        " 2 . . .",
        " 1 X X .",
        "   a b c",
    ]
    assert CONNECT4.draw(CONNECT4.parse_position("4453")).splitlines()[-3:] == [
        ". . . O . . .",
        ". . O X X . .",
        "1 2 3 4 5 6 7",
    ]


@pytest.mark.parametrize(
    ("game", "text", "message"),
    [
        (CONNECT4, "448", "Move 3 .* '8' is not a move"),
        (CONNECT4, "1111111", "Move 7 .* '1' is illegal here. The legal moves are: 2 3 4 5 6 7"),
        (CONNECT4, "12121212", "Move 8 .* after the end"),
        (TICTACTOE, "b2 b2", "Move 2 .* 'b2' is illegal"),
        (TICTACTOE, "b2 a1 c3 a3 a2 c2 b1 b3 c1 a1", "Move 10 .* after the end"),
    ],
)
def test_bad_positions_name_the_move(game, text, message):
    with pytest.raises(ValueError, match=message):
        game.parse_position(text)


@given(st.text("0123456789 ,x\n", max_size=50))
def test_any_text_is_read_move_by_move_or_refused(text):
    state = CONNECT4.parse_position("")
    try:
        for token in CONNECT4.split_moves(text):
            state = CONNECT4.step(state, CONNECT4.parse_move(state, token))
    except ValueError:
        with pytest.raises(ValueError, match="Move"):
            CONNECT4.parse_position(text)
    else:
        chex.assert_trees_all_equal(CONNECT4.parse_position(text), state)
