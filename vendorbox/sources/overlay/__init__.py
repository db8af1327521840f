"""Patches, and the overlay that holds a box's patched files while its checkout stays clean."""
