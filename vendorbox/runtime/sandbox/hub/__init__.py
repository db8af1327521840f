"""What a box takes from a hub. A repo from `torch.hub` has names of its own, and a download is served from its pin."""
