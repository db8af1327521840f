"""Cures for NumPy, SciPy, Pillow and the other libraries that research code leans on."""

from __future__ import annotations

import re
from typing import Iterator

from vendorbox.runtime.cures.cure import APPROXIMATE, BY_FIX, EXACT, Cure
from vendorbox.runtime.cures.edits import Edit, call_instead, pass_through, rebind
from vendorbox.runtime.cures.expressions import calls, method_calls
from vendorbox.runtime.cures.gone_names import GoneNames, GoneNamesInTable
from vendorbox.runtime.cures.source import SourceText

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


def _librosa_by_place(source: SourceText) -> Iterator[Edit]:
    for call in calls(source, *(f"librosa.{name}" for name in _LIBROSA_PARAMETERS)):
        names = _LIBROSA_PARAMETERS[call.name.partition(".")[2]].split()
        if len(call.positional) <= len(names) and not any(each.code.startswith("*") for each in call.positional):
            yield from (
                Edit(each.start, each.start, f"{name}=") for name, each in zip(names, call.positional) if name != "-"
            )


def _jitter_as_a_transform(source: SourceText) -> Iterator[Edit]:
    for call in method_calls(source, "get_params"):
        text = source.code[call.start : call.end]
        line = source.line_at(call.start)
        if len(call.arguments) == 4 and re.search("jitter|bright", text, re.I):
            is_unpacked = "," in line.partition("=")[0] or line.lstrip().startswith(text[:10])
            if not is_unpacked:
                yield from pass_through("vision.as_transform", call.start, call.end)


def _sum_of_a_generator(source: SourceText) -> Iterator[Edit]:
    for call in calls(source, "numpy.sum"):
        if call.arguments and not call.arguments[0].code.startswith("["):
            outside_lists = re.sub(r"\[[^\[\]]*\]", "", call.arguments[0].code)
            yield call_instead(
                "libraries.numpy_calls.total",
                call,
                re.search(r"\bfor\b", outside_lists) is not None and "[" not in outside_lists,
            )


def _ragged(source: SourceText) -> Iterator[Edit]:
    for call in calls(source, "numpy.random.choice", "numpy.array", "numpy.asarray"):
        yield call_instead(f"libraries.numpy_calls.{call.name.rpartition('.')[2]}", call, certain=False)


def _bytes_to_array(source: SourceText) -> Iterator[Edit]:
    return (
        call_instead("libraries.numpy_calls.fromstring", call)
        for call in calls(source, "numpy.fromstring")
        if call.lacks("sep", 3)
    )


def _yaml_with_no_loader(source: SourceText) -> Iterator[Edit]:
    for call in calls(source, "yaml.load", "yaml.load_all"):
        if call.lacks("Loader", 1):
            yield call_instead(call.name.replace("yaml", "libraries.pyyaml"), call)


def _scores_by_their_old_name(source: SourceText) -> Iterator[Edit]:
    for call in calls(source, "sklearn.metrics.precision_recall_curve"):
        if any(each.keyword == "probas_pred" for each in call.arguments):
            yield call_instead("libraries.scikit_learn.precision_recall_curve", call)


def _three_results_of_contours(source: SourceText) -> Iterator[Edit]:
    for call in calls(source, "cv2.findContours"):
        targets = source.code[source.code.rfind("\n", 0, call.start) + 1 : call.start]
        if re.fullmatch(r"\s*\(?(\s*[\w.]+\s*,){2}\s*[\w.]+\s*\)?\s*=\s*", targets):
            yield call_instead("libraries.opencv.find_contours", call, not source.is_guarded(call.start))


def _version_from_git(source: SourceText) -> Iterator[Edit]:
    if "NotThisMethod" in source.words and "\ndef git_pieces_from_vcs(" in source.code:
        yield rebind(source, "git_pieces_from_vcs", "libraries.versioneer.without_git(NotThisMethod)")


CURES = (
    Cure(
        "numpy-aliases",
        "`np.float`, `np.int`, `np.Inf` and other [moved names](#moved-names) of NumPy",
        "NumPy 1.24 and 2",
        EXACT,
        GoneNamesInTable("numpy", doubtful=("numpy.bool", "numpy.long")),
    ),
    Cure("numpy-sum", "`np.sum` of a generator", "NumPy 2.4", EXACT, _sum_of_a_generator, r"np\.sum\(generator\)"),
    Cure(
        "numpy-ragged",
        "`np.random.choice` and `np.array` of ragged lists",
        "NumPy 1.24",
        EXACT,
        _ragged,
        "inhomogeneous",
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
        "librosa-keywords",
        "librosa's arguments by place",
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
        "opencv-contours",
        "The three results of `cv2.findContours`",
        "OpenCV 4",
        EXACT,
        _three_results_of_contours,
        r"expected 3, got 2",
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
