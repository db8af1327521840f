"""Runs a script with no data and no GPU, as far as it goes, and notes the models that it builds."""
