"""`serve`: the page in headless Chromium, and the server's guards."""

import contextlib
import http.client
import json
import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import jax
import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

import jaxzero
from jaxzero.games import Grid
from jaxzero.play.board import describe, diagram_of
from jaxzero.play.line import Line
from tests.support import BREAKTHROUGH, NIM, stored_run

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return stored_run(tmp_path_factory.mktemp("runs") / "<b>mine", (1, 5, 9), game="tictactoe")


@pytest.fixture(scope="module")
def url(run):
    command = [sys.executable, "-m", "jaxzero", "serve", run, "--port", "0", "--json"]
    with subprocess.Popen([*command, "--allow-host", "Den"], stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.kill()


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as driver, driver.chromium.launch(executable_path=chromium) as launched:
        yield launched.new_context()


@pytest.fixture
def tab(browser, url):
    faults = []

    def open_tab():
        page = browser.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("request", lambda sent: sent.url.startswith(url) or faults.append(sent.url))
        page.goto(url)
        return settled(page)

    yield open_tab
    assert not faults


def settled(page):
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    return page


def click(page, *cells):
    for cell in cells:
        page.click(f'[data-name="{cell}"]')
        settled(page)
    return page.inner_text("#played").split()


def test_a_whole_game_with_undo(tab):
    page = tab()
    assert page.inner_text("#name") == "<b>mine"
    page.select_option("#strength", "20000")
    first_two = click(settled(page), "b2")
    assert len(first_two) == 2 and click(page, "b2") == first_two
    page.click("#undo")
    assert click(settled(page)) == []
    while page.locator(".hit.open").count():
        click(page, page.locator(".hit.open").first.get_attribute("data-name"))
    assert page.inner_text("#status") in ("O wins", "Draw")


def test_the_slider_shows_each_generation_s_own_prior(tab, run):
    page = tab()
    page.select_option("#overlay", "prior")
    for place, iteration in enumerate((1, 5, 9)):
        page.locator("#generation").fill(str(place))
        assert settled(page).inner_text("#iteration") == f"Iteration {iteration}"
        logits = jaxzero.load(f"{run}@{iteration}").predict(np.zeros((1, 3, 3, 2), bool))[0][0]
        expected = [f"{share:.0%}" for share in jax.nn.softmax(logits)]
        assert sorted(page.locator(".figure").all_text_contents()) == sorted(expected)


def test_tabs_keep_their_own_games_and_a_bad_paste_loses_nothing(tab):
    one, other = tab(), tab()
    for page in (one, other):
        page.select_option("#side", "both")
        settled(page)
    assert click(one, "a1", "b2") == ["a1", "b2"] and click(other, "b2") == ["b2"]
    one.fill("#position", "a1 <i>")
    one.click("text=Set up")
    expect(one.locator("#error")).to_contain_text("'<i>' is not a move")
    assert click(settled(one), "c3") == ["a1", "b2", "c3"]
    other.fill("#position", "A1, a2\nb1 b2")
    other.click("text=Set up")
    click(settled(other), "c1")
    assert other.inner_text("#status") == "X wins"


def call(url, path, body=None, **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(url).netloc)) as connection:
        body = json.dumps(body) if isinstance(body, dict) else body
        headers = {"Content-Type": "application/json"} | headers
        connection.request("GET" if body is None else "POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_it_answers_only_its_own_page_with_its_own_files(url):
    assert urlsplit(url).hostname == "127.0.0.1"
    hosts = {
        "localhost:1": 200,
        "[::1]": 200,
        "den": 200,
        "site.example": 403,
        "localhost.example": 403,
    }
    assert {host: call(url, "/", Host=host)[0] for host in hosts} == hosts
    origins = {url[:-1]: 200, "null": 403, "http://127.0.0.1:1": 403, "http://site.example": 403}
    assert {x: call(url, "/api/think", {}, Origin=x)[0] for x in origins} == origins
    assert call(url, "/api/think", {}, **{"Content-Type": "text/plain"})[0] == 415
    for path in ("/../server.py", "/%2e%2e/server.py", "/server.py", "/config.toml"):
        assert call(url, path)[0] == 404
    assert call(url, "/api/think", "", **{"Content-Length": "300000"})[0] == 413


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"simulations": 100_001}, "simulations cannot be"),
        ({"actions": [0, 0]}, "Move 2, the action 0, is illegal"),
        ({"actions": [99]}, "illegal"),
        ({"actions": [0, 3, 1, 4, 2]}, "game is over"),
        ({"generation": 4}, "kept no iteration 4"),
        ({"colour": 1}, "Unknown key"),
        ("[1]", "valid dictionary"),
        ("{", ""),
        pytest.param("[" * 100_000, "", id="deep"),
    ],
)
def test_a_bad_request_is_refused_with_its_reason(url, body, reason):
    status, text = call(url, "/api/think", body)
    assert status == 400 and reason in json.loads(text)["error"]


@pytest.mark.parametrize(
    ("name", "position", "move", "marks"),
    [
        ("connect4", "44", "4", {24: "."}),
        ("connect4_blocked", "9x9 a2 1", "1", {54: "."}),
        ("othello", "", "d3", {19: "."}),
        ("hex", "c1", "b1", {1: "."}),
        ("hex", "c1", "swap", {}),
        ("go9", "", "J9", {8: "."}),
        ("checkers", "11-15 22-18", "15x22", {35: "b", 21: "."}),
        ("chess", "4k3/8/8/8/8/8/1p6/R3K3 b - - 0 1", "b2a1n", {49: "p", 56: "R"}),
        (BREAKTHROUGH, "a2a3", "b5b4", {7: "O", 13: "."}),
    ],
)
def test_a_move_s_clicks_are_its_cells(name, position, move, marks):
    game = jaxzero.make(name)
    view = describe(Line(game, game.parse_position(position)), [], [])
    cells = next(found["cells"] for found in view["moves"] if found["name"] == move)
    assert [(cell, np.ravel(view["board"]["marks"])[cell]) for cell in cells] == [*marks.items()]


def test_a_game_of_one_s_own_is_clickable_if_it_has_a_grid():
    nim = jaxzero.make(NIM)
    view = describe(Line(nim, nim.init(jax.random.key(0))), [], [])
    assert "board" not in view and [move["cells"] for move in view["moves"]] == [[]] * 3

    class Drawn:
        grid = Grid(2, 3)

        def draw(self, state):
            return self.grid.draw(np.array([list("X.."), list("..O")]))

    assert diagram_of(Drawn(), None).marks.tolist() == [list("X.."), list("..O")]
