"""Runs smoke checks inside a lab's environment. docs/maintainers/architecture.md shows the processes."""
