"""Holds a process to what is pinned. These modules load only when a quick look at a box has left a doubt."""
