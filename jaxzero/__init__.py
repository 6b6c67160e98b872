"""jaxzero teaches itself board games. Start with `make`, `train` and `load`."""

import importlib
from typing import TYPE_CHECKING, Any

from jaxzero.errors import PlayerError, TrainingError, UsageError

if TYPE_CHECKING:
    from jaxzero import search, testing
    from jaxzero.agents import Thinker
    from jaxzero.api.analysis import analyze
    from jaxzero.api.evaluation import evaluate
    from jaxzero.api.exporting import export
    from jaxzero.api.games import make
    from jaxzero.api.matches import match, rate
    from jaxzero.api.players import load
    from jaxzero.api.reporting import report
    from jaxzero.api.solving import solve
    from jaxzero.api.training import train
    from jaxzero.games import Game
    from jaxzero.learners import Learner

__all__ = [
    "Game",
    "Learner",
    "PlayerError",
    "Thinker",
    "TrainingError",
    "UsageError",
    "analyze",
    "evaluate",
    "export",
    "load",
    "make",
    "match",
    "rate",
    "report",
    "search",
    "solve",
    "testing",
    "train",
]

_HOMES = {
    "Game": "games",
    "Learner": "learners",
    "Thinker": "agents",
    "analyze": "api.analysis",
    "evaluate": "api.evaluation",
    "export": "api.exporting",
    "load": "api.players",
    "make": "api.games",
    "match": "api.matches",
    "rate": "api.matches",
    "report": "api.reporting",
    "solve": "api.solving",
    "train": "api.training",
}


def __getattr__(name: str) -> Any:
    # Names load on first use, so that `jaxzero --help` does not wait for JAX.
    if name in _HOMES:
        return getattr(importlib.import_module(f"jaxzero.{_HOMES[name]}"), name)
    if name in __all__:
        return importlib.import_module(f"jaxzero.{name}")
    raise AttributeError(f"module 'jaxzero' has no attribute {name!r}")
