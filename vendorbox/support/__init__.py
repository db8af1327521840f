"""General helpers that know nothing of boxes: files, text, URLs, locks, and steps that can be taken back."""
