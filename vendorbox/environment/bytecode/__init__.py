"""Compiles an environment's bytecode, or takes it from the cache if this machine has compiled it before."""

from vendorbox.environment.bytecode.batches import BUCKET, Sources, compile_sources
from vendorbox.environment.bytecode.packages import compile_packages

__all__ = ["BUCKET", "Sources", "compile_packages", "compile_sources"]
