"""A box's outputs folder, in which `run --box` works on a copy of the box, and the lab's data that the box is shown."""
