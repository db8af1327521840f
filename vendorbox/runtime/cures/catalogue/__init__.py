"""Every cure, each beside its detector. What cured code calls is in `replacements`."""
