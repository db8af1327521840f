"""`vendorbox demo`."""
