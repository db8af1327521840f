"""Reads a source file for the cures, through Python's own tokenizer and syntax tree."""
