"""A run's settings, and how they come from a file, a profile and overrides."""

import json
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from flax import traverse_util
from pydantic import BeforeValidator, Field, model_validator

from jaxzero.api.user_code import is_gym_name, is_pgx_name, is_user_code
from jaxzero.errors import UsageError, suggest, unknown
from jaxzero.games import GAMES
from jaxzero.games.from_gym import find_task
from jaxzero.learners.gate import GateSettings
from jaxzero.learners.model_loss import MuZeroSettings
from jaxzero.learners.optimizer import OptimizerSettings
from jaxzero.learners.ppo import PPOSettings
from jaxzero.learners.replay import ReplaySettings
from jaxzero.learners.schedules import FastSettings, SelfPlaySettings
from jaxzero.learners.searchfree import SearchFreeSettings
from jaxzero.learners.targets import TargetSettings
from jaxzero.learners.unscrambler import PuzzleSettings
from jaxzero.networks import ModelSettings, NetworkSettings
from jaxzero.runs.settings import BudgetSettings, MonitorSettings
from jaxzero.search import PlaySettings, SearchSettings
from jaxzero.search.guide import SolverSettings
from jaxzero.settings import Name, Settings, Whole

# Settings by dotted key, such as {"search.simulations": 8}.
type Flat = dict[str, Any]
type MethodName = Literal["alphazero", "muzero", "ppo", "searchfree", "puzzle"]

MAX_FILE_BYTES = 2**20
_PACKAGE = Path(__file__).parents[1]
# A wheel carries the configs inside the package, and a checkout beside it.
_SHIPPED = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"


class GameSettings(Settings):
    name: Name = "connect4"
    options: dict[str, Any] = Field(default_factory=dict)  # Arguments for the game's class.


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


class PlayerConfig(Settings):
    """What it takes to play with stored weights."""

    game: GameSettings = GameSettings()
    method: Annotated[MethodName, BeforeValidator(_lower)] = "alphazero"
    network: NetworkSettings = NetworkSettings()
    model: ModelSettings = ModelSettings()
    play: PlaySettings = PlaySettings()
    solver: SolverSettings = SolverSettings()
    tactics: bool = False  # Prune to wins and forced blocks, in self-play and in play.


class _Tables(PlayerConfig):
    learner: str = ""  # The user's own, as FILE.py:Class, in place of the method's.
    seed: Whole = 0
    profile: Literal["cpu", "gpu"] = "cpu"
    compile: Literal["full", "quick"] = "full"  # Quick starts sooner, and runs slower.
    budget: BudgetSettings = BudgetSettings()
    selfplay: SelfPlaySettings = SelfPlaySettings()
    search: SearchSettings = SearchSettings()
    fast: FastSettings = FastSettings()
    targets: TargetSettings = TargetSettings()
    replay: ReplaySettings = ReplaySettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    muzero: MuZeroSettings = MuZeroSettings()
    ppo: PPOSettings = PPOSettings()
    searchfree: SearchFreeSettings = SearchFreeSettings()
    puzzle: PuzzleSettings = PuzzleSettings()
    gate: GateSettings = GateSettings()
    monitor: MonitorSettings = MonitorSettings()

    @property
    def replays(self) -> bool:
        """Says whether the method searches and keeps old games, or learns from the newest alone."""
        return self.method in ("alphazero", "muzero")

    @classmethod
    def from_flat(cls, flat: Flat) -> Self:
        for key in flat:
            if inner := next((other for other in flat if other.startswith(f"{key}.")), None):
                raise UsageError(
                    f"{key} is a table, so it takes keys such as {inner}, not a value."
                )
        return cls.checked(traverse_util.unflatten_dict(flat, sep="."))


class Config(_Tables):
    @staticmethod
    def unchecked(flat: Flat) -> _Tables:
        """Checks each table, but not yet that they agree."""
        return _Tables.from_flat(flat)

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if not (self.budget.minutes or self.budget.iterations):
            raise ValueError("The run needs a budget: give --minutes or --iterations above 0.")
        if self.learner and not is_user_code(self.learner):
            raise ValueError(
                f"learner is FILE.py:Class. For {self.learner!r}, did you mean method?"
            )
        if not self.replays:
            return self
        if self.search.simulations == 0:
            raise ValueError("search.simulations cannot be 0: the network learns from its search.")
        if self.replay.positions < (fresh := self.selfplay.frames):
            raise ValueError(
                f"replay.positions is {self.replay.positions}, but must hold one iteration: "
                f"selfplay.games x selfplay.moves = {fresh}."
            )
        return self

    @model_validator(mode="after")
    def _suit_muzero(self) -> Self:
        if self.method != "muzero":
            return self
        if self.tactics:
            raise ValueError("MuZero trains without tactics, which are knowledge of the rules.")
        needed = max(self.muzero.unroll, self.muzero.reanalysed(self.selfplay.moves)) + 1
        if self.replay.positions < self.selfplay.games * needed:
            raise ValueError(
                f"replay.positions is {self.replay.positions}, but muzero.unroll and "
                f"muzero.reanalyse need {needed} for each game: {self.selfplay.games * needed}."
            )
        return self

    @model_validator(mode="after")
    def _suit_no_search(self) -> Self:
        if self.replays:
            return self
        play = self.selfplay
        if self.optimizer.batch > play.frames:
            raise ValueError(
                f"optimizer.batch is {self.optimizer.batch}, but {self.method} learns from one "
                f"iteration alone: selfplay.games x selfplay.moves = {play.frames}."
            )
        unsuited = {
            "gate.enabled=false": self.gate.enabled,
            "fast.share=0": self.fast.share,
            "selfplay.policy_opening=0": play.policy_opening,
            "selfplay.cooling=1": play.cooling < 1,
            "tactics=false": self.tactics and self.method != "searchfree",
        }
        if fixes := [fix for fix, needed in unsuited.items() if needed]:
            raise ValueError(f"method={self.method} does not search, and needs {' '.join(fixes)}.")
        return self

    def flat(self) -> Flat:
        return flatten(self.model_dump())


def flatten(tables: Mapping[str, Any]) -> Flat:
    """Gives every value its dotted key. "game" and "network" are short for their ".name"."""
    flat = {}
    for path, value in traverse_util.flatten_dict(dict(tables)).items():
        key = ".".join(path).strip()
        key = key if ".options." in key else key.lower()
        flat[f"{key}.name" if key in ("game", "network") else key] = value
    return flat


def shipped_configs() -> dict[str, Path]:
    return {path.stem: path for path in sorted(_SHIPPED.glob("*.toml"))}


def is_file_name(source: str) -> bool:
    return Path(source).suffix.lower() in (".toml", ".json")


def is_bare_game(source: str) -> bool:
    """Says whether a source names a game that has no config."""
    return is_user_code(source) or is_pgx_name(source) or is_gym_name(source)


def read_source(source: str, profile: str) -> Flat:
    """Reads a shipped config, a TOML or JSON file, or the defaults for a game."""
    shipped = shipped_configs()
    if is_gym_name(source):
        tables = {"game": f"gym:{find_task(source.partition(':')[2])}"}
    elif is_bare_game(source):
        tables = {"game": source if is_user_code(source) else "".join(source.lower().split())}
    elif is_file_name(source):
        tables = _read_file(Path(source))
    elif source.lower() in shipped:
        tables = _read_file(shipped[source.lower()])
    else:
        raise unknown("config or game", source, {*shipped, *GAMES})
    for key in ("format", "source"):  # So that a run's own config.toml can start another.
        tables.pop(key, None)
    flat = flatten(tables)
    gpu = {key.removeprefix("gpu."): flat.pop(key) for key in list(flat) if key.startswith("gpu.")}
    # A slip in the [gpu] table shows on a laptop too, and not first on the rented machine.
    for_gpu = flat | flatten(gpu)
    for key in for_gpu.keys() - Config.dotted_keys():
        Config.from_flat({key: for_gpu[key]})
    return for_gpu if profile == "gpu" else flat


def with_overrides(source: str, profile: str, overrides: Flat) -> Flat:
    """What a shipped config says of its network stays only where that can apply."""
    flat = read_source(source, profile)
    if is_file_name(source):
        return flat | overrides
    method, network = _lower(overrides.get("method")), overrides.get("network.name")
    other_game = overrides.get("game.name", flat.get("game.name")) != flat.get("game.name")
    if other_game or is_user_code(str(network)) or method in ("muzero", "ppo"):
        flat.pop("network.ownership", None)
    unsuited = other_game or method == "muzero" or _lower(network) not in (None, "mirrored")
    if flat.get("network.name") == "mirrored" and unsuited:
        del flat["network.name"], flat["network.width"]
    return flat | overrides


def _read_file(path: Path) -> dict[str, Any]:
    if not path.is_file():
        nearby = [*map(str, path.parent.glob(f"*{path.suffix}")), *shipped_configs()]
        raise UsageError(f"There is no config file {str(path)!r}. {suggest(str(path), nearby)}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise UsageError(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB for a config.")
    parse: Any = json.loads if path.suffix.lower() == ".json" else tomllib.loads
    try:
        tables = parse(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UsageError(
            f"{path} is not valid {path.suffix[1:].upper()} in UTF-8: {error}"
        ) from None
    if not isinstance(tables, dict):
        raise UsageError(f"{path} must hold one object, with a key for each table of settings.")
    if not tables:
        raise UsageError(f'{path} holds no settings. The least is a game: game = "connect4".')
    return tables


def describe_all() -> dict[str, dict[str, str]]:
    """Returns a line on each game and each shipped config: the first of its docstring or file."""
    games = {name: str(kind.__doc__) for name, kind in GAMES.items()}
    configs = {name: path.read_text(encoding="utf-8") for name, path in shipped_configs().items()}
    return {
        kind: {name: text.splitlines()[0].lstrip("# ") for name, text in entries.items()}
        for kind, entries in {"games": games, "configs": configs}.items()
    }
