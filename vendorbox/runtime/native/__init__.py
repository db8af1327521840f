"""Builds a box's extensions in the environment that will load them. docs/native.md gives the method."""
