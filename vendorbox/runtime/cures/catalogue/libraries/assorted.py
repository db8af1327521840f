"""Cures for NumPy, SciPy, Pillow and the other libraries that research code leans on."""

from __future__ import annotations

import ast
import re
from typing import Iterator

from vendorbox.runtime.cures.cure import APPROXIMATE, BY_FIX, EXACT, Cure, never_certain, showing
from vendorbox.runtime.cures.edits import Repair, name_argument, pass_through, point_to, rebind
from vendorbox.runtime.cures.gone_names import GoneNames, GoneNamesInTable
from vendorbox.runtime.cures.syntax.calls import (
    argument,
    call_of,
    calls,
    lacks,
    method_calls,
    method_of,
    subclasses_of,
    unpacked_into,
    unpacks,
)
from vendorbox.runtime.cures.syntax.nodes import is_super, last_word
from vendorbox.runtime.cures.syntax.source import Source

# As they were in librosa 0.8. A dash is one that can still be given by its place.
_LIBROSA_PARAMETERS = {
    "filters.mel": "sr n_fft n_mels fmin fmax htk norm dtype",
    "filters.window_sumsquare": "window n_frames hop_length win_length n_fft dtype norm",
    "feature.melspectrogram": "y sr S n_fft hop_length win_length window center pad_mode power",
    "feature.mfcc": "y sr S n_mfcc dct_type norm lifter",
    "util.pad_center": "- size axis",
    "util.fix_length": "- size axis",
    "util.frame": "- frame_length hop_length axis",
    "util.normalize": "- norm axis threshold fill",
    "effects.trim": "- top_db ref frame_length hop_length",
    "effects.split": "- top_db ref frame_length hop_length",
    "effects.time_stretch": "- rate",
    "effects.pitch_shift": "- sr n_steps bins_per_octave res_type",
    **{f"{core}load": "- sr mono offset duration dtype res_type" for core in ("", "core.")},
    **{f"{core}resample": "- orig_sr target_sr res_type fix scale" for core in ("", "core.")},
    **{f"{core}stft": "- n_fft hop_length win_length window center dtype pad_mode" for core in ("", "core.")},
    **{f"{core}istft": "- hop_length win_length window center dtype length" for core in ("", "core.")},
}
_IMAGE_FUNCTIONS = {
    **{f"scipy.misc.{name}": f"pictures.{name}" for name in ("imread", "imresize", "imsave", "toimage", "bytescale")},
    "scipy.ndimage.imread": "pictures.imread",
}
_OF_A_JITTER = ("brightness", "contrast", "saturation", "hue")
_DATA_SETS = (
    *("CocoDetection", "coco.CocoDetection", "CocoCaptions", "coco.CocoCaptions"),
    *("VOCDetection", "voc.VOCDetection", "VOCSegmentation", "voc.VOCSegmentation"),
)
_SSIM = "skimage.metrics.structural_similarity"
# Not `slic` or `denoise_wavelet`, whose other defaults have changed as well.
_WITH_CHANNELS = (
    *("exposure.match_histograms", "feature.hog", "util.montage", "transform.rescale"),
    *(f"filters.{name}" for name in ("gaussian", "difference_of_gaussians", "unsharp_mask")),
    *(f"transform.pyramid_{name}" for name in ("reduce", "expand", "gaussian", "laplacian")),
    *(f"restoration.denoise_{name}" for name in ("bilateral", "nl_means", "tv_bregman", "tv_chambolle")),
    *("restoration.estimate_sigma", "restoration.inpaint_biharmonic"),
)
_OLD_SSIM = GoneNames({"skimage.measure.compare_ssim": "libraries.scikit_image.compare_ssim"})


def _librosa_by_place(source: Source) -> Iterator[Repair]:
    if not source.may_use("librosa"):
        return
    for call, reference in calls(source, *(f"librosa.{name}" for name in _LIBROSA_PARAMETERS)):
        names = _LIBROSA_PARAMETERS[reference.name.partition(".")[2]].split()[: len(call.args)]
        is_plain = len(names) == len(call.args) and not any(isinstance(each, ast.Starred) for each in call.args)
        if is_plain and reference.doubt is None and not any(argument(call, name) for name in names):
            to_name = [(place, name) for place, name in enumerate(names) if name != "-"]
            edits = [edit for place, name in to_name for edit in name_argument(source, call, place, name)]
            if edits:
                yield Repair(call.func, edits)


def _jitter_as_a_transform(source: Source) -> Iterator[Repair]:
    for call, _ in method_calls(source, "get_params"):
        takes_four = len(call.args) + len(call.keywords) == len(_OF_A_JITTER)
        is_kept_whole = not (unpacked_into(source, call) or isinstance(source.tree.parents[call], ast.Expr))
        if takes_four and is_kept_whole and re.search("jitter|bright", source.tree.text_of(call), re.I):
            yield pass_through(source, call, "vision.as_transform")


def _transforms_applied_twice(source: Source) -> Iterator[Repair]:
    """Repairs a data set that applies its `transforms` to an item to which its base class now has applied them."""
    for definition, _ in subclasses_of(source, *(f"torchvision.datasets.{name}" for name in _DATA_SETS)):
        method = method_of(definition, "__getitem__")
        called = [each.func for each in ast.walk(method) if isinstance(each, ast.Call)] if method else []
        if any(source.tree.text_of(each) == "self.transforms" for each in called):
            for each in called:
                if isinstance(each, ast.Attribute) and each.attr == "__getitem__" and is_super(each.value):
                    yield pass_through(source, each, "vision.without_transforms")


def _sum_of_a_generator(source: Source) -> Iterator[Repair]:
    for call, reference in calls(source, "numpy.sum"):
        summed = argument(call, "a", 0)
        if isinstance(summed, (ast.GeneratorExp, ast.Name, ast.Attribute, ast.Call)):
            yield point_to(source, reference, "libraries.numpy_calls.total", isinstance(summed, ast.GeneratorExp))


def _ragged(source: Source) -> Iterator[Repair]:
    for _, reference in calls(source, "numpy.random.choice", "numpy.array", "numpy.asarray"):
        yield point_to(source, reference, f"libraries.numpy_calls.{reference.name.rpartition('.')[2]}", certain=False)


def _bytes_to_array(source: Source) -> Iterator[Repair]:
    for call, reference in calls(source, "numpy.fromstring"):
        if lacks(call, "sep", 3):
            yield point_to(source, reference, "libraries.numpy_calls.fromstring")


def _yaml_with_no_loader(source: Source) -> Iterator[Repair]:
    for call, reference in calls(source, "yaml.load", "yaml.load_all"):
        if lacks(call, "Loader", 1):
            yield point_to(source, reference, reference.name.replace("yaml", "libraries.pyyaml"))


def _scores_by_their_old_name(source: Source) -> Iterator[Repair]:
    for call, reference in calls(source, "sklearn.metrics.precision_recall_curve"):
        if argument(call, "probas_pred"):
            yield point_to(source, reference, "libraries.scikit_learn.precision_recall_curve")


def _multichannel(source: Source) -> Iterator[Repair]:
    if not source.may_use("skimage"):
        return
    yield from _OLD_SSIM(source)
    for reference in source.references(_SSIM, *(f"skimage.{name}" for name in _WITH_CHANNELS)):
        parent = source.tree.parents[reference.node]
        call = parent if last_word(parent) == "partial" else call_of(source, reference.node)
        if isinstance(call, ast.Call):
            is_given = argument(call, "multichannel") is not None
            if is_given or unpacks(call) or reference.name == _SSIM:
                replacement = "libraries.scikit_image.taking_multichannel"
                yield pass_through(source, reference.node, replacement, is_given and reference.is_likely)


def _version_from_git(source: Source) -> Iterator[Repair]:
    if "NotThisMethod" in source.words and source.tree.top_level("git_pieces_from_vcs"):
        yield rebind(source, "git_pieces_from_vcs", "libraries.versioneer.without_git(NotThisMethod)")


CURES = (
    Cure(
        "numpy-aliases",
        "`np.float`, `np.int`, `np.Inf` and other [moved names](#moved-names) of NumPy",
        "NumPy 1.24 and 2",
        EXACT,
        GoneNamesInTable("numpy", doubtful=("numpy.bool", "numpy.long")),
    ),
    Cure(
        "numpy-sum",
        "`np.sum` of a generator",
        "NumPy 2.4",
        EXACT,
        _sum_of_a_generator,
        r"np\.sum\(generator\)",
        sign=showing(r"sum\((?!\[)(.*\n){0,3}?.*\bfor\b", words=["sum"]),
    ),
    Cure(
        "numpy-ragged",
        "`np.random.choice` and `np.array` of ragged lists",
        "NumPy 1.24",
        EXACT,
        _ragged,
        "inhomogeneous",
        sign=never_certain,
    ),
    Cure("numpy-fromstring", "`np.fromstring` of bytes", "NumPy 2.3", EXACT, _bytes_to_array, "fromstring"),
    Cure(
        "scipy-images",
        "`scipy.misc.imread`, `imresize`, `imsave`, `toimage` and `bytescale`",
        "SciPy 1.3",
        EXACT,
        GoneNames(_IMAGE_FUNCTIONS),
        requires=("pillow",),
    ),
    Cure(
        "scipy-moved",
        "`scipy.signal.hann` and other [moved names](#moved-names) of SciPy",
        "SciPy 1.3 on",
        EXACT,
        GoneNamesInTable("scipy"),
    ),
    Cure(
        "pillow-moved",
        "`Image.ANTIALIAS` and other [moved names](#moved-names) of Pillow",
        "Pillow 7 and 10",
        EXACT,
        GoneNamesInTable("PIL"),
    ),
    Cure(
        "color-jitter",
        "What `ColorJitter.get_params` returns can be called. Its random numbers are torch's",
        "torchvision 0.9",
        EXACT,
        _jitter_as_a_transform,
        "'tuple' object is not callable",
    ),
    Cure(
        "dataset-transforms",
        "A subclass of torchvision's COCO or VOC that applies its own `transforms` gets items without them",
        "torchvision 0.3",
        EXACT,
        _transforms_applied_twice,
        "'(list|dict)' object has no attribute",
    ),
    Cure(
        "librosa-keywords",
        "Positional arguments that librosa now takes only by keyword",
        "librosa 0.10",
        EXACT,
        _librosa_by_place,
        r"takes \d+ positional",
    ),
    Cure(
        "yaml-loader",
        "`yaml.load` with no loader, as `FullLoader`",
        "PyYAML 6",
        EXACT,
        _yaml_with_no_loader,
        "argument: 'Loader'",
    ),
    Cure(
        "sklearn-keywords",
        "`precision_recall_curve(probas_pred=…)`",
        "scikit-learn 1.7",
        EXACT,
        _scores_by_their_old_name,
        "probas_pred|required argument: 'y_score'",
    ),
    Cure(
        "skimage-channels",
        "`compare_ssim`, `multichannel=` of `structural_similarity`, `rescale` and the like, and SSIM's `data_range` "
        "of 2 for floats",
        "scikit-image 0.18 to 0.21",
        EXACT,
        _multichannel,
        "'compare_ssim'|keyword argument 'multichannel'|win_size exceeds image extent|must specify the data_range",
    ),
    Cure(
        "versioneer-unknown",
        "versioneer gives the version of a source archive, since a box has no git tags",
        "",
        APPROXIMATE,
        _version_from_git,
        r"0\+untagged|list index out of range",
        BY_FIX,
    ),
    Cure(
        "apex-amp",
        "`apex.amp` with mixed precision off: its decorators, and `O0`",
        "",
        EXACT,
        GoneNames({"apex.amp": "amp"}, guarded_too=False),
        "No module named 'apex",
    ),
)
