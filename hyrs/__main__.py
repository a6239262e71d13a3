"""`python -m hyrs` is the `hyrs` command."""

from hyrs.cli import main

main()
