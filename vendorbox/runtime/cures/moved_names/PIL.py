"""Written by tests/runtime/cures/compare_releases.py.

It compared 6.2.2, 8.4.0 with 13.0.0.
"""

ROWS = """
PIL.Image.ANTIALIAS PIL.Image.LANCZOS
PIL.Image.CUBIC PIL.Image.BICUBIC
PIL.Image.LINEAR PIL.Image.BILINEAR
PIL.Image.PILLOW_VERSION PIL.__version__
PIL.PILLOW_VERSION PIL.__version__
"""
