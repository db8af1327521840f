"""`vendorbox export --format dockerfile`, `apptainer` and `github-actions`."""
