"""Names are compared and not bytes, which this release has wrong."""

import contextlib
import io

from efficientnet_pytorch import EfficientNet
from pytorch_memlab import MemReporter

from vendorbox import synthetic


def report(model):
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        MemReporter(model).report()
    return printed.getvalue()


def check(device):
    model = EfficientNet.from_name("efficientnet-b0", num_classes=10).to(device)
    loss = model(synthetic.images(device=device)).square().mean()
    before = report(model)
    loss.backward()
    after = report(model)
    assert "_fc.weight" in before, before
    assert "_fc.weight.grad" not in before, before
    assert "_fc.weight.grad" in after, after
