"""From names and configs to objects. It knows nothing of terminals."""
