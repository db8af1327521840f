"""`vendorbox ide`."""
