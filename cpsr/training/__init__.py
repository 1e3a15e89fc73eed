"""From gold documents to a model."""
