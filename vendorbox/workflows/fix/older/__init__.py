"""Finds the release of a library that a box was written for."""
