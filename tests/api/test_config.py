import re

import pytest

from jaxzero import UsageError
from jaxzero.api.config import Config, read_source, shipped_configs, with_overrides
from jaxzero.games import GAMES
from tests.support import REPOSITORY, TINY_NET


def read(path, text, profile="cpu"):
    path.write_bytes(text.encode())
    return Config.from_flat(read_source(str(path), profile))


def test_every_game_has_a_config_of_its_name():
    assert [read_source(name, "cpu")["game.name"] for name in GAMES] == list(GAMES)


@pytest.mark.parametrize("name", shipped_configs())
@pytest.mark.parametrize("profile", ["cpu", "gpu"])
def test_shipped_configs_are_valid(name, profile):
    assert Config.from_flat(read_source(name, profile)).game.name in GAMES


def test_toml_and_json_agree_however_they_were_saved(tmp_path):
    toml = read(
        tmp_path / "a.TOML", '\ufeffgame = "tictactoe"\r\n\r\n[Search]\r\nSimulations = 8\r\n'
    )
    assert toml == read(tmp_path / "a.json", '{"game": "tictactoe", "search.simulations": 8}')
    assert (toml.game.name, toml.search.simulations) == ("tictactoe", 8)


def test_a_file_with_no_settings_is_refused(tmp_path):
    with pytest.raises(UsageError, match="holds no settings"):
        read(tmp_path / "a.toml", "# Nothing yet.\n")


def test_the_gpu_table_applies_only_to_its_profile_but_is_always_checked(tmp_path):
    text = "network.width = 32\n[gpu]\nnetwork.width = 512"
    assert [read(tmp_path / "a.toml", text, p).network.width for p in ("cpu", "gpu")] == [32, 512]
    with pytest.raises(UsageError, match=r"Did you mean 'network\.width'"):
        read(tmp_path / "a.toml", "[gpu]\nnetwork.widht = 512")


def test_a_shipped_ownership_head_is_not_forced_on_a_game_or_network_that_may_lack_it():
    changes = [{}, {"network.name": "resnet"}, {"network.name": TINY_NET}, {"game.name": "hex"}]
    kept = ["network.ownership" in with_overrides("othello", "cpu", c) for c in changes]
    assert kept == [True, True, False, False]


def test_a_shipped_mirrored_network_and_its_width_give_way_where_they_cannot_apply():
    changes = [{"method": "ppo"}, {"method": "MuZero"}, {"game.name": "chess"}]
    changes += [{"network.name": "Mirrored"}, {"network.name": "resnet"}]
    found = [Config.unchecked(with_overrides("othello", "cpu", c)).network for c in changes]
    assert [x.name.lower() for x in found] == ["mirrored", "mlp", "mlp", "mirrored", "resnet"]
    assert [x.width == 256 for x in found] == [False, True, True, False, True]


def test_a_runs_own_config_can_start_another(tiny_run):
    assert Config.from_flat(read_source(str(tiny_run / "config.toml"), "cpu")).network.width == 16


def test_the_manual_lists_every_key():
    manual = (REPOSITORY / "docs" / "configuration.md").read_text()
    listed = set(re.findall(r"^\| `([\w.]+)`", manual, re.M)) - shipped_configs().keys()
    assert listed == {key for key in Config.dotted_keys() if not key.startswith("play.")}
