"""What each kind of check does: `command`, `script` and `model`."""
