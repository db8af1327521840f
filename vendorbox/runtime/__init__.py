"""All that runs inside a lab's environment.

It runs on Python 3.7 and later, on the standard library alone. Start-up time counts here, so
`typing`, `pathlib` and `dataclasses` stay out of every module that `use` needs.
"""

from vendorbox.runtime.import_locks import mend_deadlock_check

mend_deadlock_check()  # here, since the import of `vendorbox` itself is the first to need it
