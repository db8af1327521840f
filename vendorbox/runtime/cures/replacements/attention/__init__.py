"""The attention of flash-attn and xformers, computed by torch's own."""
