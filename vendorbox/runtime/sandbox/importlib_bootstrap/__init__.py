"""Every frame of ours that is on the stack while a module runs belongs in this package.

`warnings` skips the frames of a file with "importlib" and "_bootstrap" in its path, so `stacklevel=2`
still blames the importer.
"""
