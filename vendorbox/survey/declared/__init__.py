"""Reads what a repo says that it needs, from every kind of file in which people say so."""
