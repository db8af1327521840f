"""Runs smoke checks inside a lab's environment. docs/architecture.md shows how the processes fit together."""
