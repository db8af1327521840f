"""Isolated boxes: a worker with its own Python and torch, reached through proxies. docs/isolation.md gives the rules.

Both ends run the same code. Only `workers` and `imports` are the lab's alone, and `worker` the box's.
"""
