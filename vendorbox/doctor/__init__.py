"""Holds a machine and an environment against each other."""
