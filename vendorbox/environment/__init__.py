"""Interpreters and packages: what to ask uv for, and making an environment match the answer."""
