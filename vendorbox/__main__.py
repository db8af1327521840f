"""Runs the command line, for `python -m vendorbox`."""

from vendorbox.cli import main

main()
