"""Takes new boxes into a project, for `add` and `adopt`."""
