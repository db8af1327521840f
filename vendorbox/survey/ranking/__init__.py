"""What tells a repo's main model from its other networks."""
