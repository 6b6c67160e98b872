"""Outside engines: Debian's stockfish, gnugo and grhino, and one that is made to fail."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import chess.pgn
import psutil
import pytest
from sgfmill import sgf, sgf_grammar

import jaxzero
from jaxzero import PlayerError, UsageError
from jaxzero.cli import main

HEX = {"game": "hex,size=3", "opening": 0}


def needs(program, package):
    found = shutil.which(program) or shutil.which(program, path="/usr/games")
    return pytest.mark.skipif(not found, reason=f"needs {program}: apt install {package}")


def faulty(fault, tmp_path, options=""):
    script = Path(__file__).with_name("faulty_engine.py")
    return (
        f"gtp:{shlex.join(map(str, [sys.executable, script, fault, tmp_path / 'pids']))}{options}"
    )


def assert_all_ended(tmp_path):
    for pid in map(int, (tmp_path / "pids").read_text().split()):
        for _ in range(100):  # A signal takes a moment to land.
            try:
                if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                    break
            except psutil.NoSuchProcess:
                break
            time.sleep(0.1)
        else:
            pytest.fail(f"process {pid} is still running")


@needs("stockfish", "stockfish")
def test_stockfish_mates_random_moves_and_solves_a_position(tmp_path):
    engine = "uci:stockfish,nodes=2000,skill level=20,Ponder=False,processes=2"
    assert jaxzero.match(engine, "random", games=2, save=tmp_path / "a.pgn")["wins"] == 2
    with (tmp_path / "a.pgn").open() as file:
        assert all(chess.pgn.read_game(file).end().board().is_checkmate() for _ in range(2))
    (tmp_path / "a.epd").write_text("6k1/5ppp/8/8/8/8/8/R3K3 w - - bm Ra8;\n" * 3)
    assert jaxzero.evaluate(engine, tmp_path / "a.epd")["mistake_rate"] == 0


@needs("stockfish", "stockfish")
@pytest.mark.parametrize(
    ("option", "message"),
    [("skil level=3", "Did you mean 'Skill Level'"), ("UCI_Elo=5", "UCI_Elo must be 13")],
)
def test_an_option_that_stockfish_would_ignore_is_refused(option, message):
    with pytest.raises(UsageError, match=message):
        jaxzero.match(f"uci:stockfish,{option}", "random", games=2)


@needs("gnugo", "gnugo")
def test_gnu_go_takes_the_dead_stones_before_it_passes(tmp_path):
    engine = "gtp:gnugo --mode gtp --level 1 --positional-superko,processes=2"
    jaxzero.match(engine, "random", game="go9", games=2, opening=0, save=tmp_path / "a.sgf")
    for tree in sgf_grammar.parse_sgf_collection((tmp_path / "a.sgf").read_bytes()):
        record = sgf.Sgf_game.from_coarse_game_tree(tree)
        assert record.get_player_name(record.get_winner()) == engine
        assert float(record.root.get("RE")[2:]) > 20


@needs("gtp-rhino", "grhino")
def test_grhino_beats_random_moves_in_games_with_passes(tmp_path):
    engine = "gtp:gtp-rhino --level=1"
    result = jaxzero.match(engine, "random", game="othello", games=8, save=tmp_path / "a")
    assert result["wins"] >= 7
    assert "pass" in (tmp_path / "a").read_text()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("dies", "ended with status 1 during 'genmove black'. It last wrote: 'out of memory'"),
        ("hangs", "gave no answer to 'genmove black' in 3 seconds"),
        ("babbles", "gave no answer to 'genmove black' in 3 seconds"),
        ("cheats", "played the illegal move 'z9'"),
    ],
)
def test_a_failing_engine_is_named_its_games_are_kept_and_nothing_is_left(tmp_path, fault, message):
    engine = faulty(fault, tmp_path, ",timeout=3")
    with pytest.raises(PlayerError) as failure:
        jaxzero.match(engine, "random", games=6, **HEX)
    saved = Path(failure.value.result["saved"])
    assert str(failure.value).startswith(f"{engine} {message}")
    assert f"2 of 6 games were finished. They are in {saved}" in str(failure.value)
    assert saved.read_text().count("#") == failure.value.result["games"] == 2
    assert " swap " in saved.read_text()
    shutil.rmtree(saved.parent)
    assert_all_ended(tmp_path)


def test_a_resignation_is_a_loss_from_either_side(tmp_path):
    jaxzero.match(faulty("resigns", tmp_path), "random", games=4, save=tmp_path / "a", **HEX)
    headings = (tmp_path / "a").read_text().splitlines()[4::2]
    assert [line.rpartition(", ")[2] for line in headings] == [
        "0-1 by resignation",
        "1-0 by resignation",
    ]
    assert_all_ended(tmp_path)


def test_the_command_prints_what_was_finished_and_exits_with_1(tmp_path, capsys):
    words = ["random", faulty("dies", tmp_path), "--game", HEX["game"], "--save", tmp_path / "a"]
    with pytest.raises(SystemExit) as stop:
        main(["match", *map(str, words), "--json"])
    printed = capsys.readouterr()
    assert stop.value.code == 1
    assert (json.loads(printed.out)["games"], json.loads(printed.out)["finished"]) == (2, False)
    assert "faulty_engine.py dies" in printed.err


def test_sigterm_ends_an_engine_that_is_thinking(tmp_path):
    words = ["random", faulty("hangs", tmp_path), "--game", HEX["game"], "--save", tmp_path / "a"]
    command = [sys.executable, "-m", "jaxzero", "match", *words, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        while not ((tmp_path / "a").exists() and (tmp_path / "a").read_text().count("#") == 2):
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(signal.SIGTERM)
        assert json.loads(process.communicate(timeout=60)[0])["games"] == 2
    assert process.returncode == 130
    assert_all_ended(tmp_path)
