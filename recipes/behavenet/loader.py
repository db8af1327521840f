"""Its loader on an HDF5 file: into its default autoencoder, and in a spawned worker."""

import math
import os

import h5py
import torch
from behavenet.data.data_generator import ConcatSessionsGenerator
from behavenet.models import AE
from behavenet.models.ae_model_architecture_generator import load_handcrafted_arch

from vendorbox import synthetic

TRIALS = 10  # the fewest that it can split
FRAME = [1, 32, 32]
SESSION = {"lab": "lab", "expt": "experiment", "animal": "animal", "session": "session"}


def check(device):
    trial = {"shape": [6, *FRAME], "dtype": "uint8", "high": 256}
    path = os.path.abspath(synthetic.hdf5("session.hdf5", {f"images/trial_{n:04}": trial for n in range(TRIALS)}))
    with h5py.File(path, "r") as file:
        written = [torch.from_numpy(each[()]) / 255 for each in file["images"].values()]

    generator = ConcatSessionsGenerator(".", [SESSION], [["images"]], [[None]], [[path]], device=device.type)
    batch, session = generator.next_batch("train")
    torch.testing.assert_close(batch["images"][0].cpu(), written[int(batch["batch_idx"])])

    model = AE({**load_handcrafted_arch(FRAME, 4, None, check_memory=False), "model_class": "ae"}).to(device)
    loss = model.loss(batch, dataset=session)["loss"]  # which runs backward too
    assert math.isfinite(loss), f"the loss is {loss}"
    assert any(each.grad is not None and each.grad.any() for each in model.parameters()), "there is no gradient"

    # The generator holds live iterators, so a worker gets its data set.
    loader = torch.utils.data.DataLoader(generator.datasets[0], num_workers=1, multiprocessing_context="spawn")
    torch.testing.assert_close([each["images"][0] for each in loader], written)
    return torch.tensor(loss)
