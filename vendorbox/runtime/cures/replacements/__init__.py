"""What cured code gets in place of a name that is gone. Each module loads when the code first reaches it.

A user's pickle, such as a saved model, can name a class or function of a module here, so those modules keep their
paths. `python` and `libraries` hold what no stored file names. Cached bytecode names them all: after a move, raise
`_SANDBOX_VERSION` in the sandbox's loader.
"""

from vendorbox.runtime.cures.lazy_modules import load_on_first_use

__getattr__ = load_on_first_use(__name__)
