"""What the tool and the builder agree on."""

PROGRESS = "vendorbox-progress: "  # begins a line on the builder's stderr that is for the user
COMPILER_VARIABLES = (
    "CC",
    "CXX",
    "CFLAGS",
    "CXXFLAGS",
    "CPPFLAGS",
    "LDFLAGS",
    "NVCC_PREPEND_FLAGS",
    "NVCC_APPEND_FLAGS",
)
