"""What the commands share: one change to a project, and its locking, syncing and checking."""
