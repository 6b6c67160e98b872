"""Outside engines as players: UCI for chess, and GTP for Go, Othello and Hex."""

from jaxzero.arena.engines.gtp import Gtp
from jaxzero.arena.engines.player import Engine, EnginePlayer
from jaxzero.arena.engines.uci import Uci

PROTOCOLS: dict[str, type[Engine]] = {"uci": Uci, "gtp": Gtp}

__all__ = ["PROTOCOLS", "EnginePlayer"]
