"""Ways to measure a player: positions with known best moves, matches and ratings."""
