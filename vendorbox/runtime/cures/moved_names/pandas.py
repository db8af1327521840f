"""Written by tests/runtime/cures/compare_releases.py.

It compared 0.23.4, 0.25.3, 1.1.5, 1.5.3, 2.2.3 with 3.1.2.
"""

ROWS = """
pandas.datetime datetime.datetime
pandas.io.json.json_normalize pandas.json_normalize
pandas.np numpy
pandas.util.testing pandas.testing
"""
