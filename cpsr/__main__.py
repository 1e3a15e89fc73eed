"""`python -m cpsr`, which is the `cpsr` command."""

from cpsr.cli import main

main()
