"""The limits on a project's size.

They are far above real use: past them, something is wrong, and waiting would not help.
"""

MANIFEST_MIB = 2
LOCK_MIB = 64
BOXES = 500
UNPACKED_GIB = 20
ARCHIVE_MEMBERS = 1_000_000
