"""The shortcut for a `sync` that has nothing to do."""
