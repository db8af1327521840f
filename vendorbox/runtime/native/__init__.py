"""Builds a box's extensions in the environment that will load them. docs/reference/extensions.md gives the method."""
