"""The tool's side of building extensions: toolchains, the cache of whole boxes, and what a failure means."""
