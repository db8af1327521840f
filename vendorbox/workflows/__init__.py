"""What each command does, as a few named steps. Nothing here prints."""
