"""Turns what the manifest asks for into locked package sets. Nothing here installs a package."""
