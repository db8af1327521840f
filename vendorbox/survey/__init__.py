"""Reads a checkout. It runs none of its code."""
