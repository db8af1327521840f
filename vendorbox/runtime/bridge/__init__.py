"""Isolated boxes: a worker with its own Python and torch, reached through proxies. See docs/explanation/bridge.md.

Both ends run the same code. Only `worker_lifecycle` and `imports` are the lab's alone, and `worker` the box's.
Users' pickles name `errors`, `exceptions`, `proxies` and `records`, so those modules keep their paths.
"""
