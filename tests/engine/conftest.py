import sys

import pytest

from tests.helpers.faults import build_shim


@pytest.fixture(scope="session")
def shim(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("faults are planted with LD_PRELOAD")
    return build_shim(tmp_path_factory.mktemp("faults"))
