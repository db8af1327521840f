"""Top-level names so common in research code that a clash is only a matter of time."""

GENERIC_NAMES = frozenset(
    """
    api app apps arch archs args arguments attention augment augmentation augmentations backbone backbones
    base benchmark build builder callbacks cfg cfgs checkpoint checkpoints cli code common components conf
    config configs constants core criterion data data_loader data_utils dataloader dataloaders dataset
    datasets decoder demo detect distributed encoder engine env envs eval evaluate evaluation evaluator
    example examples experiment experiments export external functions helper helpers hubconf infer inference
    kernels layer layers lib libs loader loaders log logger loss losses main metric metrics misc model
    modeling models module modules net nets network networks nn ops opt optim optimizer optimizers options
    opts params pipeline predict preprocess preprocessing registry resnet run runner sampler scheduler
    script scripts settings setup solver src structures task tasks test tests third_party tool tools train
    trainer trainers training transform transformer transforms unet util utilities utility utils val
    validate vis visualization visualize visualizer
    """.split()  # noqa: SIM905
)
