"""`vendorbox snapshot`."""
