"""What depends on the terminal: help, tables and progress."""
