"""Finding a check, against running the check that was found; and how long a hopeless search takes."""

from tests.benchmarks.timing import TOOL, Figure, compare, wall_time
from tests.helpers import pythons
from tests.helpers.lab import Lab

MANIFEST = '[boxes.a]\npath = "a"\n'
NETS = """
    import torch, torchvision
    from torch import nn

    class Matcher(nn.Module):
        def __init__(self, options, classes):
            super().__init__()
            self.backbone = torchvision.models.resnet18(num_classes=options.width)
            self.pose = nn.Linear(7, options.width)
            self.words = nn.Embedding(classes, options.width)
        def forward(self, batch, labels):
            return self.backbone(batch["image"]) * self.pose(batch["pose"]) + self.words(labels)
"""
TRAIN = """
    import argparse, json, tensorboardX, torch, nets
    parser = argparse.ArgumentParser()
    parser.add_argument("--data", required=True)
    parser.add_argument("--width", type=int, default=256)
    options = parser.parse_args()
    data = json.load(open(options.data))
    model = nets.Matcher(options, len(data["classes"])).cuda()
    optimizer = torch.optim.Adam(model.parameters())
    for batch, labels in data["batches"]:
        model(batch, labels).sum().backward()
"""
ENDLESS = "\n    import threading; threading.Event().wait()\n"


def figures(folder):
    lab, python = Lab(folder / "lab"), pythons.torch_python()
    lab.write({"vendorbox.toml": MANIFEST, "a/nets.py": NETS, "a/train.py": TRAIN})
    fix = wall_time([TOOL, "smoke", "--fix", "--env", python], cwd=lab.root)

    def find_and_run():
        lab.write({"vendorbox.toml": MANIFEST})
        return fix()

    find_and_run()
    run = wall_time([TOOL, "smoke", "--env", python], cwd=lab.root)
    yield compare("finding a check and running it / running it", find_and_run, run, 5, rounds=5)

    # Each script hangs, and so does the model.
    hanging = NETS.replace("return self.backbone", "import threading; threading.Event().wait(); return self.backbone")
    lab.write({"vendorbox.toml": MANIFEST, "a/nets.py": hanging, "a/README.md": "python train.py --width 8"})
    lab.write(
        {f"a/{name}.py": TRAIN.replace("    data =", ENDLESS + "    data =") for name in ("train", "main", "demo")}
    )
    giving_up = wall_time(["sh", "-c", '! "$@"', "sh", TOOL, "smoke", "--fix", "--env", python], cwd=lab.root)
    yield Figure.of("a hopeless search / three minutes", [(giving_up(), 180)], 1)
