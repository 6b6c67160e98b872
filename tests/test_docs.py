"""The manual's commands and examples, run in order and at tiny sizes."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from jaxzero.api.config import Config, flatten, with_overrides
from jaxzero.cli import commands, main, playing  # noqa: F401  It adds its commands to the app.
from jaxzero.cli.app import app
from tests.support import REPOSITORY, TINY_WORDS, stored_run

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
# The other pages' commands take long, need a cluster or an engine, or wait for a person.
RUN = ("methods", "configuration", "own-game", "evaluation", "export", "search")
# bash expands the loops and the quotes. It finds no program, and prints each call in its place.
ECHO = """PATH=/nowhere; .() { :; }; command_not_found_handle() { printf '%q ' "$@"; echo; }\n"""
SMALL = [*TINY_WORDS, "search.simulations=2", "fast.simulations=1", "compile=quick"]


def blocks_of(page):
    return re.findall(r"(?ms)^```(\w+)\n(.*?)^```", page.read_text())


def commands_in(block):
    printed = subprocess.check_output(["bash", "-ec", ECHO + block], text=True)
    return map(shlex.split, printed.splitlines())


def shrunk(words):
    if words[0] == "train":
        out = [] if "--out" in words else ["--out", f"runs/{Path(words[1]).stem}"]
        words = shlex.split(re.sub(r"--(minutes|iterations) \S+", "", shlex.join(words)))
        return [*words, *SMALL, *out, "--iterations", "1", "--devices", "1", "--json"]
    return [*words, "--games", "2", "--simulations", "2"] if words[0] == "match" else words


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(REPOSITORY / "examples", tmp_path / "examples")
    stored_run(tmp_path / "runs" / "connect4", network="mirrored")
    stored_run(tmp_path / "runs" / "connect4_muzero", method="muzero")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("model", None)


@pytest.mark.parametrize("name", RUN)
def test_a_page_runs(name, checkout, monkeypatch):
    names = {}
    blocks = blocks_of(REPOSITORY / "docs" / f"{name}.md")
    assert blocks
    for language, block in blocks:
        if language == "python":
            exec(block, names)
        elif language == "toml":
            Path("example.toml").write_text(block)
            assert (
                Config.from_flat(with_overrides("example.toml", "gpu", {})).selfplay.games == 8192
            )
        elif language == "csv":
            Path("example.csv").write_text(block)
            main(["eval", "runs/connect4", "--positions", "example.csv", "--simulations", "0"])
        for program, *words in commands_in(block) if language == "sh" else ():
            if program == "jaxzero":
                main(shrunk(words))
            elif program == "python":
                monkeypatch.setattr(sys, "argv", words)
                runpy.run_path(words[0], run_name="__main__")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_every_command_parses_and_every_link_leads_somewhere(page):
    shell = "".join(block for language, block in blocks_of(page) if language == "sh")
    for program, *words in commands_in(shell):
        if program == "python" and words[0].startswith(("scripts/", "examples/")):
            assert (REPOSITORY / words[0]).is_file()
        elif program == "jaxzero":
            command, given, _ = app.parse_args(words, exit_on_error=False)
            if command is commands.train and given.args and given.args[0].isidentifier():
                source, overrides = commands._split_words(given.args)
                Config.unchecked(with_overrides(source, "cpu", flatten(overrides)))

    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text().lower())
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]


def test_reproducing_a_page_keeps_what_is_done_and_reports_what_failed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("## Sum\n```sh\necho x >> calls; expr 2 + 3\n```\n## Bad\n```sh\nfalse\n```\n")
    reproduce = runpy.run_path(REPOSITORY / "scripts" / "compare" / "reproduce.py")["main"]
    with pytest.raises(SystemExit, match="These failed: Bad"):
        reproduce(out=tmp_path, page=page)
    reproduce("sum", out=tmp_path, page=page)
    assert (tmp_path / "calls").read_text() == "x\n"
    assert "```\n5\n```" in (tmp_path / "benchmarks.md").read_text()
