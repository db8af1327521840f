"""scikit-learn's metrics, with the old names of their arguments."""

from __future__ import annotations

import importlib
from typing import Any


def precision_recall_curve(y_true: Any, probas_pred: Any, **options: Any) -> Any:
    """The function of that name, which takes the scores as `probas_pred`."""
    return importlib.import_module("sklearn.metrics").precision_recall_curve(y_true, probas_pred, **options)
