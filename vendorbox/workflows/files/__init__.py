"""`vendorbox files`: pins weights and other large files, lists them, and removes them."""
