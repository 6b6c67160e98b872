"""A run that rates itself, and its report."""

import itertools
import json
import re
import shutil
from html.parser import HTMLParser

import chex
import matplotlib.image
import numpy as np
import pytest

import jaxzero
from jaxzero import UsageError
from jaxzero.runs.history import History
from jaxzero.runs.plots import time_shares
from jaxzero.runs.report import show
from jaxzero.storage import RunFolder
from tests.support import REPOSITORY, interrupt_at, rows_of


def train(out, reports=0, **options):
    overrides = {"monitor.games": 64, "monitor.evaluate_every": 20, "network.width": 32}
    overrides |= {"monitor.report_seconds": reports}
    return jaxzero.train(
        "tictactoe", out=out, iterations=150, overrides=overrides, devices=1, **options
    )


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    out = tmp_path_factory.mktemp("runs") / "<b>$x$&"
    train(out, reports=120)
    return out


def test_the_rating_rises_and_agrees_with_a_match_against_the_anchor(run):
    rated = [row for row in rows_of(run) if "elo" in row]
    assert (rated[0]["iteration"], rated[-1]["iteration"]) == (1, 150)
    assert rated[-1]["elo_low"] > rated[0]["elo_high"]
    direct = jaxzero.match(run, "random", simulations=0, games=64, seed=5)
    assert direct["elo_low"] < rated[-1]["elo_high"]
    assert rated[-1]["elo_low"] < direct["elo_high"]


def test_ratings_are_spaced_by_the_work_that_they_took(run):
    *rungs, _ = RunFolder(run).read_ratings()
    work = 4 * 1024 + 2 * 128 + 3 * 4 * 256  # Evaluations of self-play, and samples three times.
    assert len(rungs) > 2
    for rung, later in itertools.pairwise(rungs):
        assert rung["turns"] * 2 * 128 <= 0.1 * work * (later["iteration"] - rung["iteration"])


def test_the_best_is_the_highest_rated_and_a_run_means_its_newest(run):
    shown = show([RunFolder(run)], [History()])[0]
    best = max(shown.ratings, key=lambda iteration: shown.ratings[iteration][1].elo)
    for player, iteration in {f"{run}@best": best, run: 150}.items():
        weights = (jaxzero.load(name).weights for name in (player, f"{run}@{iteration}"))
        chex.assert_trees_all_equal(*weights)


def test_a_resumed_run_rates_itself_as_a_whole_one_does(run, tmp_path):
    train(tmp_path, on_metrics=interrupt_at(30))
    train(tmp_path)
    shutil.rmtree(tmp_path / "checkpoints" / "150")  # As if it had been killed before saving.
    train(tmp_path)
    assert rows_of(tmp_path) == rows_of(run)
    assert len(RunFolder(tmp_path).read_ratings()) == len(RunFolder(run).read_ratings())


def test_rate_takes_a_run_for_its_generations(run):
    players = jaxzero.rate(f"{run},simulations=0", games=64)["players"]
    kept = RunFolder(run).generations()
    assert [player["name"] for player in players] == [f"{run}@{n},simulations=0" for n in kept]
    assert players[0]["elo"] == 0 < players[-1]["elo_low"]


def test_a_run_that_has_not_trained_yet_is_no_player(run, tmp_path):
    folder = RunFolder(shutil.copytree(run, tmp_path / "new"))
    folder.rewind(0, None)
    with pytest.raises(UsageError, match="no weights yet"):
        jaxzero.load(folder.path)
    assert jaxzero.load(f"{folder.path}@0").weights
    assert jaxzero.report(folder.path) == {"out": str(folder.report_file)}


def test_thinning_spares_the_best_and_the_archive(tmp_path):
    folder = RunFolder(tmp_path)
    with folder.locked():
        for iteration in range(1, 26):
            folder.save_generation(iteration, {"w": np.zeros(1)}, archived=iteration == 7)
        folder.mark_best(13)
        folder.thin_generations(10, folder.generations()[-1])
        assert folder.generations() == [1, 4, 7, 10, 13, 20, 25]
        folder.rewind(5, 4)
        assert (folder.generations(), folder.best()) == ([1, 4], 4)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), set(), {}
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links |= {value for name, value in attributes if name.endswith(("href", "src"))}

    def handle_data(self, data):
        self.texts.setdefault(self.lasttag, []).append(data.strip())


def test_training_leaves_a_page_that_stands_alone_and_two_pictures(run):
    page = Page(run / "report.html")
    wanted = {"Strength", "Policy loss", "Value loss", "Entropy", "Game length", "Results by side"}
    assert wanted | {"Throughput", "Where the time goes"} <= {*page.texts["h2"]}
    assert str(run) in page.texts["td"]
    assert not page.tags & {"b", "script", "link", "img"}
    assert all(link.startswith("#") for link in page.links)
    for name in ("strength.png", "loss.png"):
        assert matplotlib.image.imread(run / name).std() > 0.05


def test_runs_overlay_even_one_that_never_rated_itself(run, tmp_path):
    old = REPOSITORY / "tests" / "storage" / "format_1" / "run"
    jaxzero.report(run, old, out=tmp_path / "both.html")
    text = (tmp_path / "both.html").read_text()
    colours = re.findall(r'<td style="color: (#\w+)">', text)
    plot = text.partition("<h2>Policy loss")[2].partition("</section>")[0]
    assert len(set(colours)) == 2
    assert all(f"stroke: {colour}" in plot for colour in colours)
    with pytest.raises(UsageError, match="has not rated itself"):
        jaxzero.load(f"{old}@best")


def test_a_report_overwrites_only_a_report(run, tmp_path):
    (tmp_path / "thesis.html").write_text("mine")
    with pytest.raises(UsageError, match="not a report"):
        jaxzero.report(run, out=tmp_path / "thesis.html")
    assert (tmp_path / "thesis.html").read_text() == "mine"


def test_a_long_history_keeps_its_means_in_few_points(tmp_path):
    rows = [
        {
            "seconds": n,
            "frames": 50 * n,
            "loss": n,
            "games_finished": n % 2,
            "game_length": 9 * (n % 2),
        }
        for n in range(4096)
    ]
    (tmp_path / "a").write_text("".join(f"{json.dumps(row)}\n" for row in rows) + '{"seco')
    curves = History.read(tmp_path / "a").curves
    np.testing.assert_allclose(curves["loss"].points()[1], np.arange(4096).reshape(128, 32).mean(1))
    np.testing.assert_allclose(curves["frames_per_second"].points()[1], 50)
    np.testing.assert_allclose(curves["game_length"].points()[1], 9)


def test_a_long_run_times_its_updates_without_changing_its_course(run, tmp_path, monkeypatch):
    monkeypatch.setattr("jaxzero.runs.journal._WORTH_COMPILING", 0)
    monkeypatch.setattr("jaxzero.runs.report.write_own", lambda *_: None)
    train(tmp_path, reports=1e-9)
    assert rows_of(tmp_path) == rows_of(run)
    shown = show([RunFolder(tmp_path)], [History.read(tmp_path / "metrics.jsonl")])[0]
    assert "updates" in time_shares(shown)
