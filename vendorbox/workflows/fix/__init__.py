"""`vendorbox smoke --fix`."""
