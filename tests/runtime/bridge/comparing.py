"""Takes the same steps twice: with the box's `idioms`, and with the same file in the lab's own process."""

import argparse
import collections

import pytest

import vendorbox
from tests.runtime.bridge.host import IN_LAB

if IN_LAB:
    import idioms_here
    import numpy
    import torch


def idioms():
    return vendorbox.load("old", "idioms")


def is_old():
    return idioms().torch.__version__.startswith("1.")


def flat(value, place=""):
    """Every number and word in a value, by its place."""
    if isinstance(value, torch.Tensor | numpy.ndarray):
        return {f"{place} form": f"{value.dtype} {tuple(value.shape)}", **flat(value.tolist(), place)}
    if isinstance(value, argparse.Namespace | set):
        return flat(sorted(value) if isinstance(value, set) else vars(value), place)
    if isinstance(value, dict):
        return flat(list(value.items()), place)
    if isinstance(value, list | tuple | collections.deque):
        return {key: leaf for index, each in enumerate(value) for key, leaf in flat(each, f"{place}/{index}").items()}
    return {place: value}


def assert_same(here, there, note=""):
    wrong = {key: (here.get(key), there.get(key)) for key in here.keys() ^ there.keys()}
    for key in here.keys() & there.keys():
        if there[key] != here[key] and there[key] != pytest.approx(here[key], rel=2e-3, abs=2e-4, nan_ok=True):
            wrong[key] = here[key], there[key]
    assert not wrong, f"{note}\none process, and isolated: {sorted(wrong.items())[:8]}"


def as_in_one_process(steps):
    """Makes a test of a function that takes the module, and yields what must be the same."""

    def test():
        results = []
        for module in (idioms_here, idioms()):
            torch.manual_seed(0)
            results.append({key: leaf for at, each in enumerate(steps(module)) for key, leaf in flat(each, at).items()})
        assert results[0]
        assert_same(*({str(key): leaf for key, leaf in each.items()} for each in results))

    test.__name__, test.__module__ = steps.__name__, steps.__module__
    return test
