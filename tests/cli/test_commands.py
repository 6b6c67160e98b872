import json
import signal
import subprocess
import sys

import pytest

from jaxzero.cli import main
from tests.support import CORRIDOR, NIM, REPOSITORY, TINY_WORDS, rows_of


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    """Runs a command in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def command(*words):
        main([str(word) for word in words])
        out = capsys.readouterr().out
        return json.loads(out) if "--json" in words else out

    return command


def test_train_ends_with_strength_and_next_steps_that_work(run):
    text = run("train", *TINY_WORDS, "--iterations", 6, "--devices", 1, "--out", "my run")
    assert "mistakes in 3,000 positions" in text
    assert "  jaxzero analyze 'my run'\n" in text
    result = run("train", "--out", "my run", "--devices", 1, "--json")
    assert (result["out"], result["iteration"]) == ("my run", 6)


def test_eval(run, tiny_run, tmp_path):
    (tmp_path / "a.csv").write_text("position,best,set\n121212,1,wins\n121212,2,wrong\n")
    result = run("eval", f"{tiny_run}@4,simulations=50", "--positions", "a.csv", "--json")
    assert result["sets"] == {"wins": 0, "wrong": 1}
    assert (result["positions"], result["mistake_rate"], result["iteration"]) == (2, 0.5, 4)


def test_analyze(run, tiny_run):
    result = run("analyze", tiny_run, "--position", "777777121212", "--simulations", 50, "--json")
    assert (result["best"], result["value"]) == ("1", 1)
    assert sorted(move["move"] for move in result["moves"]) == list("123456")
    assert sum(move["visits"] for move in result["moves"]) == 50
    assert sum(move["prior"] for move in result["moves"]) == pytest.approx(1)
    assert "Best move:" in run("analyze", tiny_run, "--simulations", 0)


def test_export_perft_check_and_list(run, tiny_run, tmp_path):
    assert run("export", tiny_run, "--out", "new/export", "--json")["out"] == "new/export"
    assert (tmp_path / "new" / "export" / "model.py").exists()
    assert run("perft", "connect4", "--depth", 7, "--json") == {"nodes": 7**7 - 7}
    assert run("perft", "TicTacToe", "--depth", 2, "--position", "b2") == "56\n"
    assert run("check", NIM, "--json")["ok"]
    assert "connect4_reference" in run("list")


def test_match_and_rate(run, tiny_run):
    result = run("match", f"{tiny_run},simulations=0", "random", "--games", 20, "--json")
    assert result["wins"] + result["draws"] + result["losses"] == 20
    assert result["elo_low"] < result["elo"] < result["elo_high"]
    text = run("rate", f"{tiny_run}@4", "random", tiny_run, "--games", 20, "--simulations", 0)
    assert "From 60 games, with random at 0." in text


def test_bench(run):
    result = run("bench", "train", *TINY_WORDS, "--devices", 1, "--json")["train"][0]
    assert result["frames_per_second"] * result["iteration_seconds"] == pytest.approx(16 * 8)
    assert "steps per second" in run("bench", "games", "--game", "tictactoe")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("train conect4", "Did you mean 'connect4'"),
        (
            "train search.simulatons=8",
            "Unknown key 'search.simulatons'. Did you mean 'search.simulations'",
        ),
        ("train serch.simulations=8", "Did you mean 'search.simulations'"),
        ("train width=8", "Choose from: network.width, solver.width"),
        ("train search.simulations=many", "search.simulations cannot be 'many'"),
        ("train search.simulations=true", "should be a number"),
        ("train search.method=gumble", "'gumbel' or 'puct'"),
        ("train search=3", "search cannot be 3"),
        ("train network=resent", "Did you mean 'resnet'"),
        ("train game=tictacto", "Did you mean 'tictactoe'"),
        ("train game.options.size=3", "Unknown option"),
        ("train mine.toml", "no config file 'mine.toml'"),
        ("train mine.py:Game", "no file 'mine.py'"),
        (f"train {NIM}m", "Did you mean 'Nim'"),
        (f"train {NIM} network=resnet", "Use network=mlp"),
        ("train connect4 8", "Expected KEY=VALUE"),
        ("train --minutes -1", "budget.minutes cannot be -1"),
        ("train --minutes nan", "budget.minutes cannot be nan"),
        ("train --minutes soon", "--minutes"),
        ("train --minuts 3", "--minutes"),
        ("train --devices 3", "selfplay.games=513"),
        ("train --devices 999", "Cannot use 999 devices"),
        ("train replay.positions=5", "must hold one iteration"),
        ("train --init-from nowhere", "'nowhere' is no run"),
        ("trian", "train"),
        ("eval {run}y", "Did you mean '{run}'"),
        ("eval {run}@5", "Did you mean {run}@4"),
        ("eval {run},simulatons=3", "Did you mean 'simulations'"),
        ("eval {run} --simulations 99999999", "less than or equal to 100000"),
        ("eval {run} --positions none.csv", "no positions file 'none.csv'"),
        ("analyze {run} --position 4481", "Move 3 of the position '4481': '8' is not a move"),
        ("analyze {run} --position 1212121", "game is over"),
        ("export nowhere --out there", "'nowhere' is no run"),
        ("match random rolouts --game hex", "Did you mean 'rollouts'"),
        ("match random rollouts", "--game othello"),
        ("match random random --game hex --games 7", "even number"),
        ("match random random --game hex --opening 500", "--opening must be"),
        ("match random random --game hex,sise=5", "Did you mean 'size'"),
        ("match random,simulations=3 random --game hex", "random takes no options"),
        ("match rollouts,simulatons=3 random --game hex", "Did you mean 'simulations'"),
        ("match {run} random --game hex", "'connect4', not 'hex'"),
        ("match {run} {old}", "is for Connect4(), but"),
        ("match {run}@best random", "has not rated itself"),
        ("match {run} uci:stockfish", "its protocol is for chess"),
        ("match random uci:stockfiche --save a.pgn", "there is no program 'stockfiche'"),
        ("match random gtp: --game go9", "needs a command"),
        ("rate random", "rate needs a run or several players"),
        ("rate {run}@4", "no generations"),
        ("rate {run} random --anchor randon", "Did you mean 'random'"),
        ("report nowhere", "'nowhere' is no run"),
        ("analyze {run} --seconds 0", "must be above 0"),
        ("analyze {run},method=gumbel --seconds 1", "needs a game of two, and PUCT"),
        ("train --hosts 2", "need --coordinator"),
        ("train --coordinator 127.0.0.1", "must be HOST:PORT"),
        ("train --coordinator 127.0.0.1:1 --hosts 2 --host-index 2", "from 0 to N - 1"),
        ("train replay.positions=2000000000 game=chess", "lower replay.positions"),
        ("train network.width=16384 network.blocks=256", "lower network.width or network.blocks"),
        ("engine {run}", "use jaxzero serve"),
        ("play {run} --side yelow", "Did you mean 'yellow'"),
        ("play {run} --simulations -1", "simulations cannot be -1"),
        ("serve {run} --port 70000", "Choose another --host or --port"),
        ("serve random --game hex", "has no search"),
        ("analyze random --game hex", "no search to show"),
        ("train gate.games=21", "multiple of 2"),
        ("train network.ownership=true", "needs a board game with an ownership method"),
        ("train hex network=columns", "one move for each column"),
        ("train search.forced_playouts=2", 'needs method = "puct"'),
        ("train fast.share=1", "less than 1"),
        ("train connect4_blocked game.options.largest=15", "from 4 to 14"),
        ("analyze zero --game connect4_blocked --position 44", "the rows, the columns and"),
        ("match zero,tactics=maybe random --game hex", "tactics cannot be 'maybe'"),
        ("train method=mu0", "'alphazero', 'muzero', 'ppo'"),
        ("train connect4_muzero network=nested", "network=mlp or network=resnet"),
        ("train connect4_muzero tactics=true", "MuZero trains without tactics"),
        ("train connect4_muzero muzero.reanalyse=0.99", "muzero.reanalyse need"),
        (f"train {CORRIDOR} method=alphazero", "Train it with method=ppo"),
        (f"train {CORRIDOR} method=muzero gate.enabled=true", "has one player"),
        ("perft connect4 --depth -1", "depth must be"),
        ("perft connect5 --depth 1", "Did you mean 'connect4'"),
    ],
)
def test_a_mistake_exits_with_2_names_its_cause_and_writes_nothing(
    run, capsys, tiny_run, tmp_path, words, message
):
    with pytest.raises(SystemExit) as stop:
        run(*words.format(run=tiny_run, old=REPOSITORY / "tests/storage/format_1/run").split())
    printed = capsys.readouterr()
    assert stop.value.code == 2
    assert message.format(run=tiny_run) in printed.err
    assert not printed.out
    assert not any(tmp_path.iterdir())


def test_help_does_not_load_jax():
    code = (
        "import sys, jaxzero.cli as c; c.main(['train', '--help']); assert 'jax' not in sys.modules"
    )
    assert "--minutes" in subprocess.check_output([sys.executable, "-c", code], text=True)


def test_the_script_shows_progress_and_ctrl_c_saves(tmp_path):
    command = [sys.executable, REPOSITORY / "scripts" / "train.py", *TINY_WORDS, "--out", tmp_path]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*command, "--json"], text=True, **pipes) as process:
        start = []
        for line in process.stderr:
            start.append(line)
            if "mistakes" in line:
                break
        process.send_signal(signal.SIGINT)
        result = json.loads(process.communicate(timeout=120)[0])
    assert process.returncode == 130
    assert "Device: 1 x " in "".join(start)
    assert result["iteration"] == len(rows_of(tmp_path))
    assert (tmp_path / "checkpoints" / str(result["iteration"])).is_dir()
