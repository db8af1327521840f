"""Pinned files, such as weights: whether a copy is still the pinned one, and which addresses it stands for."""
