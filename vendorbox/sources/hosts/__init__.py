"""The places where weights are published: how each gives a file, and what each of its refusals means."""
