"""`vendorbox export`."""
