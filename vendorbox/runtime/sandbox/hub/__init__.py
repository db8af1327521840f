"""Repos that a box loads through `torch.hub`. Each has names of its own."""
