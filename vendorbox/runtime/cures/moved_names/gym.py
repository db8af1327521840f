"""Written by tests/runtime/cures/compare_releases.py.

It compared 0.10.11, 0.15.7, 0.17.3, 0.23.1, 0.25.2 with 0.26.2.
"""

ROWS = """
gym.core.Space gym.Space
gym.spaces.dict_space.Dict gym.spaces.Dict
gym.spaces.tuple_space.Tuple gym.spaces.Tuple
"""
