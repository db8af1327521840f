"""`cv2.findContours` as in OpenCV 3, which gave the image back first."""

from __future__ import annotations

import importlib
from typing import Any


def find_contours(image: Any, *arguments: Any, **options: Any) -> tuple[Any, list[Any], Any]:
    """The image, the list of its contours, and their hierarchy."""
    contours, hierarchy = importlib.import_module("cv2").findContours(image, *arguments, **options)[-2:]
    return image, list(contours), hierarchy
