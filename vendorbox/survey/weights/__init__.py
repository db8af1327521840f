"""The weights that a repo names: in its README, its shell scripts, its code and its configs. Nothing is fetched."""
