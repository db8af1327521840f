"""First guesses at a model's inputs: from their names, what the source says of their shapes, and the first layers."""

from __future__ import annotations

import inspect
import re
from typing import Any, Iterator, Mapping

import torch

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.finding.descriptions import NONE, is_tensor, name_at, numbers_in, tensor, walk
from vendorbox.runtime.checks.finding.signatures import VARIADIC

BATCH = 2
LENGTH = 40  # unlike any usual width, so that an error's numbers show which dimension they mean
SIDE = 64
POINTS = 1024
_FRAMES = 8
_EDGES = 60
_LARGEST_FIRST_SIDE = 256
_USUAL_SIDES = (224, 256, 32, 28, 96, 320, 512)
_USUAL_LENGTHS = (64, 2 * LENGTH, 16, 8, 128, 256, POINTS, 8192, 1)
_LAYERS = (torch.nn.modules.conv._ConvNd, torch.nn.Linear, torch.nn.Embedding, torch.nn.RNNBase)
_SIDE_NAME = re.compile(r"(img|image|input|sample|crop|fine)_?(size|res\w*|dim|shape)|^(resolution|size)$")
_LENGTH_NAME = re.compile(r"len(gth)?$|horizon|steps$|frames|points?$|window|duration|block_size")


class InputGuesser:
    """Guesses the inputs of one method of a model. `call` has its arguments, and `options` those of its script."""

    def __init__(self, model: Any, method: str, call: Any, options: Mapping[str, Any]) -> None:
        self.model = model
        function = getattr(model, method)
        parameters = list(inspect.signature(function).parameters.values())
        named = [each for each in parameters if each.kind not in VARIADIC]
        self.required = [each.name for each in named if each.default is each.empty]
        hands_on = not self.required and any(each.kind == each.VAR_POSITIONAL for each in parameters)
        self.takes_names = not hands_on and not any(each.kind == each.POSITIONAL_ONLY for each in named)
        self.required = self.required or (["input"] if hands_on else [each.name for each in named[:1]])
        optional = [each.name for each in named if each.name not in self.required and each.default is None]
        self.optional = optional if self.takes_names else []
        try:
            self.source = inspect.getsource(function)
        except (OSError, TypeError):
            self.source = ""
        self._layers = [each for each in model.modules() if isinstance(each, _LAYERS)]
        public = {name: value for name, value in vars(model).items() if name[0] != "_"}
        own = [call, {name: list(value) if isinstance(value, tuple) else value for name, value in public.items()}]
        own_sides = _numbers_named(own, _SIDE_NAME, 14, 1024)
        self.side = next((each for each in own_sides if each <= _LARGEST_FIRST_SIDE), SIDE)
        self.sides = [*own_sides, SIDE, 128, *_numbers_named(options, _SIDE_NAME, 8, 512), *_USUAL_SIDES]
        self.lengths = [*_numbers_named([own, options], _LENGTH_NAME, 2, 20_000), *_USUAL_LENGTHS]
        self._arguments = {name_at(path): value for path, value in walk(own) if type(value) is int}
        self._is_graph = bool(re.search(r"\b(edge_index|adj|adjacency)\b", self.source))

    def first_inputs(self) -> dict[str, Any]:
        """The likeliest value for each input that must be given."""
        return {name: self.guesses(name)[0] for name in self.required}

    def guesses(self, name: str) -> list[Any]:
        """The values to try for an input, or for a key of one, the likeliest first."""
        by_name = list(self._by_name(name.lower()))
        stated = self._stated_shape(name)
        if stated:
            like = (by_name or self._by_first_layer())[0]
            keeps_type = is_tensor(like) and (by_name or len(stated) <= 2)  # ids have no more dimensions
            by_name.insert(0, tensor(**{**like["options"], "shape": stated}) if keeps_type else tensor(stated))
        others = [
            self._vector(),
            self._sequence(),
            self._tokens(),
            self._image(),
            self._labels(),
            tensor([BATCH], low=0.1),
        ]
        found = [*by_name, *self._by_first_layer(), *others, tensor([BATCH, LENGTH]), self._signal(), self._clip()]
        found += [1, NONE, 0.5, False, ["a small test", "one more test"]]
        return [each for place, each in enumerate(found) if each not in found[:place]]

    def _by_name(self, name: str) -> Iterator[Any]:
        def has(pattern: str) -> bool:
            return re.search(pattern, name) is not None

        yield from re.findall(rf"\b{re.escape(name)} *(?:==|in) *[\[(]?['\"](\w+)['\"]", self.source)
        if has(r"^device$"):
            yield protocol.DEVICE_MARK
        if has(r"^(is|use|with|return|has|do)_|^(train|training|test|verbose|debug)(_mode)?$"):
            yield from (has("train"), not has("train"))
        if has(r"(ratio|alpha|tau|temperature|prob|lambda|_weight|_scale)$"):
            yield 0.5
        if has(r"^(n|num)_|^(iters?|epoch|step|depth|level|global_step)$|(_size|batch_idx)$"):
            yield from (BATCH, 1, 0)
        if has(r"^(hidden|hx|h0|state|states|hiddens|hid)$"):
            for method in (each for each in dir(type(self.model)) if re.match(r"_?init_?(hidden|state)", each, re.I)):
                yield from ({protocol.METHOD: method, "args": args} for args in ([LENGTH], [BATCH], []))
        if has(r"len(gth)?s?$"):
            yield from (tensor([BATCH], "int64", LENGTH, LENGTH + 1), [LENGTH] * BATCH, LENGTH)
        if has(r"mask|chain_m"):
            is_padding = has("pad")  # where true means that a place is left out
            shapes = ([BATCH, LENGTH], [BATCH, 1, self.side, self.side], [BATCH, 1, LENGTH], [BATCH, LENGTH, LENGTH])
            for shape in shapes[1:2] * isinstance(self._first_layer(), torch.nn.Conv2d) + shapes:
                yield tensor(shape, "bool", 0, 1) if is_padding else tensor(shape, "float32", 1, 1)
                yield tensor(shape, "bool", 1, 2)
            yield NONE
        yield from self._of_a_graph(name)
        if any(each.lower().startswith(f"{name}_len") for each in self.required[2:]) and name != self.required[0]:
            yield from (self._signal(), self._sequence(), self._tokens())  # it has lengths, so it is no label
        if has(r"^(t|ts|time|times|timesteps?|time_cond|diffusion_step)$"):
            yield from (tensor([BATCH], "int64", 1, 10), tensor([BATCH], low=0.1))
        if has(r"sigma|noise_l"):
            yield tensor([BATCH], low=0.1)
        if has(r"token|_ids$|^(idx|ids|words?|sent\w*|text)$|_seq$"):
            yield self._tokens()
        if has(r"caption|prompt|^texts?$|question"):
            yield ["a small test", "one more test"]
        if has(r"^(y|c|sid|spk\w*|speaker\w*|labels?|targets?|class\w*|domain\w*)$|_(labels?|id)$"):
            yield from (self._labels(), self._tokens())
        if has(r"hidden_states|^(context|memory|enc\w*_out\w*)$"):
            yield self._sequence()
        if has(r"^(z|s|w|latents?|noise|style|code|cond\w*|emb\w*)$"):
            yield self._vector(name)
        if has(r"^(xyz|pos|points?|pts|pcs?|pcd|p|coords?|cloud)$|point_?cloud"):
            yield from (tensor([BATCH, POINTS, 3], low=-1), tensor([BATCH, 3, POINTS], low=-1))
        if has(r"video|clip|frames"):
            yield self._clip()
        if has(r"im(g|age)|^(im_?\w?|left|right|rgb|frame\d?|view\d)$|pixel"):
            yield self._image()
        if has(r"audio|wav"):
            yield from (tensor([BATCH, 1, 8192], low=-1), tensor([BATCH, 8192], low=-1))

    def _of_a_graph(self, name: str) -> Iterator[Any]:
        if name == "edge_index":
            yield tensor([2, _EDGES], "int64", 0, LENGTH)
        elif name.startswith("edge_"):
            yield from (tensor([_EDGES, 2]), tensor([_EDGES]), tensor([_EDGES, 2], "int64"), tensor([_EDGES], "int64"))
        elif re.fullmatch(r"adj\w*|a_hat|laplacian|support", name):
            yield {"make": "sparse_matrix", "options": {"rows": LENGTH, "columns": LENGTH}}
            yield from (tensor([LENGTH, LENGTH]), tensor([BATCH, LENGTH, LENGTH]))
        elif self._is_graph and name == "batch":
            yield tensor([LENGTH], "int64", 0, 1)
        elif self._is_graph and re.fullmatch(r"x|h|inputs?|feat\w*|node\w*|pos", name):
            yield from (tensor([LENGTH, self._width(torch.nn.Linear)]), tensor([LENGTH, 2], "int64"))

    def _stated_shape(self, name: str) -> list[int] | None:
        """The shape of an input by `n, c, t = x.shape`, or by a remark such as `x: (N, C, H, W)`."""
        name = re.escape(name)
        unpacked = re.search(rf"(\w+(?:, *\w+)+)\)? *= *{name}\.(?:shape|size\(\))(?!\[)", self.source)
        remark = re.search(
            rf"\b{name}\b[^\n=(\[]*(?:\(\w[\w.]*\))?:[^\n(\[]*[(\[]([\w *]+(?:(?:,| x) [\w *]+)+)[)\]]", self.source
        )
        found = unpacked or remark
        if not found or re.search(r"\b(int|float|str|Tensor|bool|optional)\b", found[1]):
            return None
        letters = [each.strip().lower() for each in re.split(r",| x ", found[1])]
        return [self._size_called(each, place, letters) for place, each in enumerate(letters)]

    def _size_called(self, letter: str, place: int, letters: list[str]) -> int:
        if letter.isdigit() and 0 < int(letter) <= POINTS:
            return int(letter)
        is_length = re.search("^[lt]$|len|seq", letter)
        if letter in ("b", "bs", "bsz") or "batch" in letter or (place == 0 and not is_length):
            return BATCH
        is_last_of_picture = len(letters) >= 4 and place >= len(letters) - 2
        if re.fullmatch(r"[hw]\w?|height|width", letter) or (letter == "_" and is_last_of_picture):
            return self.side
        if letter == "c" or "chan" in letter or (letter == "_" and place == 1):
            return self._arguments.get("in_channels") or self._width(torch.nn.modules.conv._ConvNd, 3)
        if re.search(r"^[de]$|dim|feat|hid", letter):
            return self._width(torch.nn.Linear)
        if re.search(r"^([tlnsf_]|sl)$|len|seq|time|frame|point", letter):
            return _FRAMES if len(letters) >= 5 else LENGTH
        return self._arguments.get(letter, 3)

    def _by_first_layer(self) -> list[Any]:
        layer = self._first_layer()
        if isinstance(layer, torch.nn.Embedding):
            return [self._tokens()]
        if isinstance(layer, (torch.nn.Conv1d, torch.nn.ConvTranspose1d)):
            return [self._signal()]
        if isinstance(layer, torch.nn.Conv3d):
            return [self._clip()]
        if isinstance(layer, torch.nn.ConvTranspose2d):
            return [tensor([BATCH, layer.in_channels, 1, 1])]
        is_sequential = any(re.search("Attention|LSTM|GRU|RNN", type(each).__name__) for each in self.model.modules())
        if isinstance(layer, torch.nn.Conv2d):
            return [self._image()]
        return [self._sequence()] if is_sequential else [self._vector()]

    def _first_layer(self) -> Any:
        return self._layers[0] if self._layers else None

    def _width(self, kind: Any, otherwise: int = 16) -> int:
        return next((_width_of(each) for each in self._layers if isinstance(each, kind)), 0) or otherwise

    def _image(self) -> Any:
        channels = self._width(torch.nn.Conv2d, 3)
        return tensor([BATCH, channels if channels <= 16 else 3, self.side, self.side])

    def _clip(self) -> Any:
        return tensor([BATCH, self._width((torch.nn.Conv3d, torch.nn.Conv2d), 3), _FRAMES, self.side, self.side])

    def _signal(self) -> Any:
        channels = self._width((torch.nn.Conv1d, torch.nn.ConvTranspose1d), 3)
        return tensor([BATCH, channels, LENGTH])

    def _vector(self, name: str = "") -> Any:
        stated = self._arguments.get(f"{name}_dim") or self._arguments.get(f"{name}_size")
        return tensor([BATCH, stated or self._width(torch.nn.Linear)])

    def _sequence(self) -> Any:
        return tensor([BATCH, LENGTH, self._width((torch.nn.Linear, torch.nn.RNNBase))])

    def _tokens(self) -> Any:
        sizes = [each.num_embeddings for each in self._layers if isinstance(each, torch.nn.Embedding)]
        return tensor([BATCH, LENGTH], "int64", 1, max(2, min([100, *sizes[:1]])))

    def _labels(self) -> Any:
        return tensor([BATCH], "int64")


def _width_of(layer: Any) -> int:
    return next(
        (getattr(layer, name) for name in ("in_channels", "in_features", "input_size") if hasattr(layer, name)), 0
    )


def _numbers_named(described: Any, pattern: Any, least: int, most: int) -> list[int]:
    named = (value for path, value in walk(described) if pattern.search(name_at(path).lower()))
    return list(dict.fromkeys(each for value in named for each in numbers_in(value) if least <= each <= most))
