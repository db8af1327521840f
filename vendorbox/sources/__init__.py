"""Where boxes come from: pinning an origin, and putting its files in place."""
