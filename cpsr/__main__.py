"""`python -m cpsr`, which is the `cpsr` command."""

from cpsr.cli import main

if __name__ == "__main__":
    main()
