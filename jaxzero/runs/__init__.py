"""The device mesh and the host loop. They know no method and no game."""
