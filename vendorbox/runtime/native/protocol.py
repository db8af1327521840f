"""What the tool and the builder agree on."""

PROGRESS = "vendorbox-progress: "  # begins a line on the builder's stderr that is for the user
