import timm
import utils


def check(device):
    assert (utils.N, timm.__version__) == (2, "1.0")
