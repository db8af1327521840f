"""Starts, watches and ends the processes below a check's supervisor."""
