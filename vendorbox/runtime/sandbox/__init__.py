"""The import router: each import goes to whoever wrote it. docs/reference/sandbox.md gives the rules."""

from vendorbox.runtime.pythons import is_known

if not is_known():  # here, since the router's modules reach for Python's private names as they load
    from vendorbox.runtime.pythons.unknown import admit

    admit()
