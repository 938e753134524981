"""Runs the command line as `python -m greenroom`."""

from greenroom.cli import main

main()
