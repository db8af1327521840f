"""A `model` check: what the first minutes of a training run would do, as steps that are reported one by one."""
