"""Replacements for what Python itself and setuptools have dropped."""

from vendorbox.runtime.cures.lazy_modules import load_on_first_use

__getattr__ = load_on_first_use(__name__)
