"""What a lab's pyproject.toml depends on, read without running anything: sources, groups and extras."""
