"""`vendorbox recipes new`, `check` and `verify`."""
