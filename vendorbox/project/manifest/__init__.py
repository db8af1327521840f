"""vendorbox.toml and recipes: each part parsed once into frozen dataclasses, and edited as text."""
