"""From a log to the cause of its failure."""

from vendorbox.diagnosis.causes import CAUSES, Cause
from vendorbox.diagnosis.explain import Finding, explain_stream, explain_text

__all__ = ["CAUSES", "Cause", "Finding", "explain_stream", "explain_text"]
