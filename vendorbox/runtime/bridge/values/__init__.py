"""What crosses as a copy: plain data, NumPy's arrays and torch's tensors."""
