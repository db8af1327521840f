"""Keeps a check away from the user's real files, by the best means that the system offers."""
