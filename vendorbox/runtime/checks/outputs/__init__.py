"""Looks into what a check returns, and compares that with another output or with a record."""
