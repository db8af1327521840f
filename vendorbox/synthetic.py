"""Made-up data for smoke checks: tensors of the usual kinds, and small data sets on disk."""

from vendorbox.runtime.synthetic import *  # noqa: F403
from vendorbox.runtime.synthetic import __all__ as __all__
