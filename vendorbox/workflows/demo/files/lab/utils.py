import torch


def synthetic_batch(device: str) -> tuple[torch.Tensor, ...]:
    """Clean images, noisy ones, and labels."""
    clean = torch.rand(2, 3, 64, 64, device=device)
    return clean, clean + 0.1 * torch.randn_like(clean), torch.randint(10, (2,), device=device)
