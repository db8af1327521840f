"""The parts of the router that are on the stack while a module runs.

`warnings` skips the frames of a file with "importlib" and "_bootstrap" in its path, so `stacklevel=2` still blames the
importer.
"""
