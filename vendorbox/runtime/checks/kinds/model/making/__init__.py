"""Makes what a model check describes: its arguments, its inputs, and the process that its model expects."""
