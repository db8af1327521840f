"""What training across the two processes needs: weights that are kept equal, proxies of modules, and gradients."""
