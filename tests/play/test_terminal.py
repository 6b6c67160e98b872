import io
import json

import jaxzero
from jaxzero.api import playing
from jaxzero.cli import main
from jaxzero.play.clock import Budget
from tests.support import NIM, fixed_agent


def test_a_game_with_a_hint_slips_and_undo(tiny_run, monkeypatch, capsys):
    typed = "undo\nHint\n9\n7\nundo\nmoves\n\n1\nundo\n 1 \n"
    monkeypatch.setattr("sys.stdin", io.StringIO(typed))
    main(["play", str(tiny_run), "--position", "121212", "--simulations", "50", "--json"])
    printed = capsys.readouterr()
    assert json.loads(printed.out) == {"moves": ["1"], "score": 1}
    for words in ("You are Red", "no move to take back", "100% for you", "'9' is not a move"):
        assert words in printed.err
    assert printed.err.count("You win") == 2 and "Yellow plays" in printed.err


def test_the_player_can_start_in_a_game_of_one_s_own():
    out, agent = io.StringIO(), fixed_agent(jaxzero.make(NIM))
    result = playing.play(agent, Budget(0), "second", None, io.StringIO("quit\n"), out)
    assert len(result["moves"]) == 1 and result["score"] is None
    assert "First plays" in out.getvalue()
