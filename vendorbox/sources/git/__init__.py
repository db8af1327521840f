"""Boxes that come from git: mirrors in the cache, submodules, and the lab's own repository."""
