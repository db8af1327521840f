"""`vendorbox add`."""
