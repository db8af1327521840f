"""What it takes for a box's private package to stand beside the environment's copy."""
