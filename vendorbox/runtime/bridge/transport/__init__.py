"""Carries bytes between the two processes, through sockets and shared memory. It knows nothing of objects."""
