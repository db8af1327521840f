"""What its training script computes after every epoch."""

import numpy as np
import sparsechem


def check(device):
    # The first task is ranked without a fault. In the second, one pair of four is in the wrong order.
    found = sparsechem.compute_metrics(
        np.repeat([0, 1], 4),
        y_true=np.array([0, 0, 1, 1, 0, 0, 1, 1], "float32"),
        y_score=np.array([-2, -1, 1, 2, -2, 1, -1, 2], "float32"),
        num_tasks=2,
        cal_fact_aucpr=np.ones(2),
        num_bins=2,
    )
    np.testing.assert_allclose(found["roc_auc_score"], [1, 0.75])
    np.testing.assert_allclose(found["kappa_max"], [1, 0.5])
