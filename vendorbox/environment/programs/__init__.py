"""The programs that environments are made with: uv, conda and Python itself."""
