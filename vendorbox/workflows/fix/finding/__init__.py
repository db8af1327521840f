"""Finds a check for a box that has none: its main model, that model's arguments, and its inputs."""
