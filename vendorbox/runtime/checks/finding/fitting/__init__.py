"""Completes the arguments of one model, and searches for inputs that it takes."""
