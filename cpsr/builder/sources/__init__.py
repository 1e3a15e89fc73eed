"""The files that a KB is built from: one reader a format."""
