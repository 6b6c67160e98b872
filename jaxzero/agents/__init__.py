"""A game, a network and search settings, joined into something that moves."""

from jaxzero.agents.agent import Agent
from jaxzero.agents.planner import Planner
from jaxzero.agents.sampler import Reflex, Sampler
from jaxzero.agents.searcher import Searcher
from jaxzero.agents.solver import Solver
from jaxzero.agents.thinker import Thinker, Thought

__all__ = ["Agent", "Planner", "Reflex", "Sampler", "Searcher", "Solver", "Thinker", "Thought"]
