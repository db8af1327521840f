"""Replacements for calls that NumPy, OpenCV, PyYAML and other libraries no longer accept."""

from vendorbox.runtime.cures.lazy_modules import load_on_first_use

__getattr__ = load_on_first_use(__name__)
