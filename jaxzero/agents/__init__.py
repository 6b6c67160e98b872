"""A game, a network and search settings, joined into something that moves."""

from jaxzero.agents.agent import Agent

__all__ = ["Agent"]
