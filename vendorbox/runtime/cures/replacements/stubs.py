"""The stubs for parts of installed libraries: `stubs.torch.utils.tensorboard`."""

import sys

from vendorbox.runtime.stubs import StubModule

sys.modules[__name__] = StubModule(__name__, "")
