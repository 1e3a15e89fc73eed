"""Scores against gold documents, and the explanation of one document."""
