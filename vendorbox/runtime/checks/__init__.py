"""Runs one smoke check, in a process that the tool starts and watches."""
