"""What code takes from its process and its thread, and not from its arguments. It follows each call."""
