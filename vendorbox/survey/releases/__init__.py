"""What the releases on an index show of their tie to torch."""
