"""From source files to a KB folder."""
