"""This machine, and what is known of torch's releases."""
