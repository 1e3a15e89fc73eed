"""Linking archives: files of Parquet, CSV or JSON Lines, into a folder, on all cores."""
