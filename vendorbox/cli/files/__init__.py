"""`vendorbox files`, and what `add` says of the weights that a repo names."""
