"""A project that has joined its uv.lock: uv keeps the versions and `.venv`, and the boxes ask through a group."""
