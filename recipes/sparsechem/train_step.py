"""Its own data set and training loop, on a sparse matrix with both kinds of task."""

from argparse import Namespace
from functools import partial

import numpy as np
import scipy.sparse
import sparsechem
import torch

COMPOUNDS, FEATURES, CLASS_TASKS, REGRESSION_TASKS = 32, 64, 3, 2

# The training script's options. The model reads more of them at some commits than at others.
OPTIONS = Namespace(
    input_size=FEATURES,
    input_size_freq=None,
    output_size=CLASS_TASKS + REGRESSION_TASKS,
    class_output_size=CLASS_TASKS,
    regr_output_size=REGRESSION_TASKS,
    hidden_sizes=[16],
    class_feature_size=16,
    regression_feature_size=16,
    last_hidden_sizes=None,
    last_hidden_sizes_class=None,
    last_hidden_sizes_reg=None,
    dropouts_trunk=[0.0],
    dropouts_class=[],
    dropouts_reg=[],
    middle_non_linearity="relu",
    last_non_linearity="relu",
    scaling_regularizer=np.inf,
    enable_cat_fusion=0,
    cat_id_size=None,
    mixed_precision=0,
)


def sparse(columns, values):
    return scipy.sparse.csr_matrix(np.random.choice(values, (COMPOUNDS, columns)).astype("float32"))


def check(device):
    data = sparsechem.ClassRegrSparseDataset(
        x=sparse(FEATURES, [0, 0, 0, 1]),
        y_class=sparse(CLASS_TASKS, [-1, 0, 1]),
        y_regr=sparse(REGRESSION_TASKS, [0, 0.5, 1.5]),
    )
    loader = torch.utils.data.DataLoader(data, batch_size=COMPOUNDS, collate_fn=data.collate)
    net = sparsechem.SparseFFN(OPTIONS).to(device)
    objective = {
        "loss_class": torch.nn.BCEWithLogitsLoss(reduction="none"),
        "loss_regr": partial(sparsechem.censored_mse_loss, censored_enabled=False),
        "weights_class": torch.ones(CLASS_TASKS, device=device),
        "weights_regr": torch.ones(REGRESSION_TASKS, device=device),
        "censored_weight": torch.ones(REGRESSION_TASKS, device=device),
        "dev": device,
    }

    def loss():
        found = sparsechem.batch_forward(net, next(iter(loader)), FEATURES, **objective)
        return (found["yc_loss"] + found["yr_loss"]).item()

    before = loss()
    optimizer = torch.optim.SGD(net.parameters(), lr=0.01)
    sparsechem.train_class_regr(net, optimizer, loader, progress=False, args=OPTIONS, **objective)
    after = loss()
    assert after < before, f"a training step took the loss from {before} to {after}"
    return torch.tensor([before, after])
