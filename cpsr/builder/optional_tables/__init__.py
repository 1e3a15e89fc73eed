"""The build stages of the optional tables, which only some methods need."""

from cpsr.kb.tables import optional_stages

# The names that `--without` takes.
OPTIONAL_STAGES = tuple(optional_stages())
