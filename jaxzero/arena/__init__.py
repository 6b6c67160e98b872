"""Ways to measure a player: positions with known best moves, and games against others."""
