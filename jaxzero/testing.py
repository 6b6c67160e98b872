"""Checks for a user's own code."""

from jaxzero.games.check import ContractError, check_game

__all__ = ["ContractError", "check_game"]
