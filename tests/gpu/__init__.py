"""The tests that need a card, and `python -m tests.gpu`, which runs them. docs/maintainers/gpu-tests.md says how."""
