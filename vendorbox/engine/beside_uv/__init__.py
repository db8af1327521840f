"""Getting along with uv: joining its lock or keeping one beside it, and whose `.venv` is."""
