"""The parts of finding a check that run a box's code: watching what a script builds, and fitting a model."""
