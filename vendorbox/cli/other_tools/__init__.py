"""Keeps `run` from falling through to a Python tool of another environment."""
