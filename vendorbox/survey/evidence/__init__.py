"""What a repo says of how its model is built: in its configs, its README and its shell scripts."""
