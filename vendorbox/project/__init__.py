"""A lab's files: manifest, recipes, lock and state, each parsed once into frozen dataclasses."""
