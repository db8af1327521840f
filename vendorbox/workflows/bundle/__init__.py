"""`vendorbox bundle`, and `sync --from`."""
