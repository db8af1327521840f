"""One training step through five boxes. Run it with `vendorbox run train.py [DEVICE]`."""

import sys
import warnings

import models
import torch
import utils

import vendorbox

with vendorbox.use("denoiser"):
    from models.net import Denoiser
with vendorbox.use("sharpener"):
    from models.net import Sharpener
with vendorbox.use("efficientnet-old"):
    import efficientnet_pytorch as old
with vendorbox.use("efficientnet"):
    import efficientnet_pytorch as new
LPIPS = vendorbox.load("lpips", "lpips:LPIPS")

warnings.filterwarnings("ignore", module="torchvision")  # lpips passes an argument that is deprecated
torch.manual_seed(0)
device = sys.argv[1] if len(sys.argv) > 1 else "cpu"

parts = {
    "denoiser": Denoiser(),
    "sharpener": Sharpener(),
    f"efficientnet {old.__version__}": old.EfficientNet.from_name("efficientnet-b0", {"num_classes": 10}),
    f"efficientnet {new.__version__}": new.EfficientNet.from_name("efficientnet-b0", num_classes=10),
    "lpips": LPIPS(net="squeeze", pretrained=False, pnet_rand=True, verbose=False),
}
everything = torch.nn.ModuleList(parts.values()).to(device)
denoiser, sharpener, *classifiers, perceptual = everything
optimizer = torch.optim.SGD(everything.parameters(), lr=0.01)

clean, noisy, labels = utils.synthetic_batch(device)
restored = sharpener(denoiser(noisy))
logits = models.Ensemble(classifiers)(restored)
loss = torch.nn.functional.cross_entropy(logits, labels) + perceptual(restored, clean).mean()
loss.backward()
optimizer.step()

print(f"One step on torch {torch.__version__} ({device}): loss {loss.item():.4f}")
for name, part in parts.items():
    gradient = torch.cat([p.grad.flatten() for p in part.parameters() if p.grad is not None]).norm()
    print(f"  {name:20} gradient norm {gradient:<9.3g} from {type(part).__module__}")
