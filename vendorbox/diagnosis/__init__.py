"""From a log to the cause of its failure."""

from vendorbox.diagnosis.causes import CAUSES, Cause
from vendorbox.diagnosis.explain import Finding, explain_stream, explain_text
from vendorbox.diagnosis.gpu_only import why_gpu_is_needed
from vendorbox.diagnosis.verdict import is_aftermath

__all__ = ["CAUSES", "Cause", "Finding", "explain_stream", "explain_text", "is_aftermath", "why_gpu_is_needed"]
