"""Starts smoke checks, watches them, and keeps their results."""
