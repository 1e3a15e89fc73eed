"""Names, words and NER labels, normalised in the same way for building and for linking."""
