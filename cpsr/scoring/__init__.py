"""Scores for candidates: cosine, features and the model."""
