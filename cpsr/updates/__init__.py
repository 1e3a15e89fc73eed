"""Live updates: entities, aliases and blocks that are laid over a KB, with no rebuild."""
