"""Finds the method, the inputs and the loss with which one built model takes a training step."""

from __future__ import annotations

import itertools
import re
import time
from typing import Any, Iterator, Mapping, NamedTuple

import torch

from vendorbox.runtime.checks import protocol
from vendorbox.runtime.checks.faults import Fault
from vendorbox.runtime.checks.finding.descriptions import changed, has_unknown, is_tensor, walk
from vendorbox.runtime.checks.finding.fitting.building import needs_process_group
from vendorbox.runtime.checks.finding.fitting.draft import Draft
from vendorbox.runtime.checks.finding.fitting.effort import LIGHT
from vendorbox.runtime.checks.finding.fitting.gradients import (
    ZeroGradients,
    backward_through,
    own_loss,
    share_with_gradient,
)
from vendorbox.runtime.checks.finding.fitting.input_guesses import BATCH, InputGuesser
from vendorbox.runtime.checks.finding.fitting.input_repairs import Inputs
from vendorbox.runtime.checks.finding.fitting.input_search import InputSearch
from vendorbox.runtime.checks.finding.fitting.sizes import size_of, with_smaller_extents
from vendorbox.runtime.checks.finding.fitting.watching import Pass, mark_as_input, watch
from vendorbox.runtime.checks.finding.signatures import training_methods
from vendorbox.runtime.checks.kinds.model.subject import forget_gradients
from vendorbox.runtime.checks.outputs.tensors import is_finite

_SECONDS_FOR_A_PASS = 20
_MOST_JUDGED = 6  # sets of inputs that pass forward, for one method
_MORE_BATCHES = (1, 2)  # those that a check takes next
_CHEAP_TO_REPEAT = 5 * LIGHT
_WANTS_ARRAYS = re.compile(r"ndarray.*Tensor|Tensor.*(ndarray|'astype')")
_ENOUGH = 0.5  # of the parameters get a gradient, so that nothing better is looked for
_OTHER_SEEDS = (1, 2, 3)


class Step(NamedTuple):
    """A way to train a model, as keys of a check, and how it went."""

    keys: dict[str, Any]
    share: float = 0.0  # of the trainable parameters that got a gradient
    error: BaseException | None = None
    stopped_in: str = "forward"
    is_observed: bool = False  # the inputs are like those that the script gave
    effort: int = 0  # multiplications in a forward pass


def find_step(draft: Draft, model: Any, options: Mapping[str, Any], observed: Inputs | None, deadline: float) -> Step:
    """The best step that is found in time. If none works, it is the attempt that got furthest."""
    steps: list[Step] = []
    methods = training_methods(model) or ["forward"]
    for place, method in enumerate(methods):
        share_of_time = (deadline - time.monotonic()) / min(2, len(methods) - place)
        finder = _StepFinder(draft, model, method, options)
        for step in itertools.islice(finder.steps(observed, time.monotonic() + share_of_time), _MOST_JUDGED):
            steps.append(step)
            if step.error is None and step.share >= _ENOUGH:
                return step
        observed = None
    ranks = [(each.error is None, each.share, each.stopped_in != "forward") for each in steps]
    return steps[ranks.index(max(ranks))]


class _StepFinder:
    def __init__(self, draft: Draft, model: Any, method: str, options: Mapping[str, Any]) -> None:
        self._draft = draft
        self._model = model
        self._method = method
        self._guesser = InputGuesser(model, method, draft.call, options)
        self._options = options
        self._needs_gradients = False
        self._takes_arrays = False
        self._effort = 0  # of the last pass that went through

    def steps(self, observed: Inputs | None, deadline: float) -> Iterator[Step]:
        first = self._guesser.first_inputs()
        known = {name: each for name, each in (observed or {}).items() if not has_unknown(each)}
        is_seen = any(is_tensor(part) for _, part in walk(known)) and known.keys() >= first.keys()
        seen = [_with_small_batch(known), known] if is_seen else []
        search = InputSearch(self._guesser, self._run, deadline)
        judged = 0
        for inputs in search.find([*seen, first]):
            judged += 1
            is_observed = inputs in seen
            inputs = self._lightened(inputs)
            step = self._judge(inputs)._replace(is_observed=is_observed)
            yield step
            if judged == 1 and step.error is None:  # an optional input may be what the rest of the model waits for
                extras = [{name: self._guesser.guesses(name)[0]} for name in self._guesser.optional]
                fuller = InputSearch(self._guesser, self._run, (time.monotonic() + deadline) / 2)
                yield from map(self._judge, fuller.find({**inputs, **each} for each in extras))
                return
        if search.best and not judged:
            yield Step(self._keys(search.best[0]), error=search.best[1].error)
        elif not judged:
            yield Step(
                self._keys(self._guesser.first_inputs()), error=Fault("timeout", "the time to find a check is up")
            )

    def _lightened(self, inputs: Inputs) -> Inputs:
        """Smaller inputs that pass too, if those that have just passed are heavy. They are no smaller than need be."""
        smaller = [each for each in with_smaller_extents(inputs) if self._effort > LIGHT]
        light = [each for each in smaller if self._effort * size_of(each) <= LIGHT * size_of(inputs)]
        return next((each for each in smaller[max(len(light) - 1, 0) :] if self._run(each).error is None), inputs)

    def _keys(self, inputs: Inputs) -> dict[str, Any]:
        by_name = self._guesser.takes_names
        if self._takes_arrays:
            inputs = changed(inputs, {(*path, "make"): "array" for path, part in walk(inputs) if is_tensor(part)})
        method = None if self._method == "forward" else self._method
        return {
            "method": method,
            "inputs": [] if by_name else list(inputs.values()),
            "kwinputs": inputs if by_name else {},
        }

    def _run(self, inputs: Inputs) -> Pass:
        """A pass, or the first of a few that fails: a model that draws random numbers may have been lucky."""
        result = self._run_batch(inputs, 0)
        for number in _MORE_BATCHES:
            if result.error is None and self._effort <= _CHEAP_TO_REPEAT:
                result = self._run_batch(inputs, number)
        return result

    def _run_batch(self, inputs: Inputs, number: int) -> Pass:
        batch = self._draft.subject(**self._keys(inputs)).batch(number)
        made = batch.kwargs or dict(zip(inputs, batch.args))
        for path, part in walk(inputs):
            if is_tensor(part) and not self._takes_arrays:
                mark_as_input(_made_at(made, path), path)
        with torch.set_grad_enabled(self._needs_gradients):
            result = watch(lambda: batch.through(self._model), _SECONDS_FOR_A_PASS)
        if result.error and needs_process_group(result.error) and not self._draft.keys.get("process_group"):
            self._draft.keys["process_group"] = True
            return self._run_batch(inputs, number)
        if result.error and self._set_missing_attribute(result.error):
            return self._run_batch(inputs, number)
        if result.error and _WANTS_ARRAYS.search(str(result.error)) and not self._takes_arrays:
            self._takes_arrays = True
            with_arrays = self._run_batch(inputs, number)
            self._takes_arrays = with_arrays.error is None or with_arrays.progress > result.progress
            return with_arrays if self._takes_arrays else result
        if result.error and "require grad" in str(result.error) and not self._needs_gradients:
            self._needs_gradients = True  # it differentiates as it goes
            return self._run_batch(inputs, number)
        if result.error is None and not is_finite(result.output):
            self._model = self._draft.subject().build()  # its running statistics are spoilt
            return result._replace(error=Fault("non-finite-loss", "the output has NaN or infinite values"))
        self._effort = self._effort if result.error else result.effort
        return result._replace(output=None)

    def _set_missing_attribute(self, error: BaseException) -> bool:
        """Some scripts give the model an attribute once it is built, such as a rate that follows a schedule."""
        lacking = re.match(rf"'{type(self._model).__name__}' object has no attribute '([a-z]\w*)'", str(error))
        attributes = self._draft.keys.setdefault("attributes", {})
        if not lacking or lacking[1] in attributes:
            return False
        value = self._draft.seen_attributes.get(lacking[1], self._options.get(lacking[1]))
        if value is None or has_unknown(value):
            return False
        attributes[lacking[1]] = value
        self._model = self._draft.subject().build()
        return True

    def _judge(self, inputs: Inputs) -> Step:
        """Takes a step. If the weights that were drawn let no gradient through, it draws others."""
        step = self._take_step(self._model, self._keys(inputs))
        for seed in _OTHER_SEEDS if isinstance(step.error, ZeroGradients) else ():
            other = self._take_step(self._draft.subject(seed=seed).build(), {**self._keys(inputs), "seed": seed})
            if other.error is None:
                return other
        return step

    def _take_step(self, model: Any, keys: dict[str, Any]) -> Step:
        stopped_in = "forward"
        try:
            forget_gradients(model)
            batch = self._draft.subject(**keys).batch()
            output = batch.through(model)
            keys["loss"] = own_loss(output, self._guesser.source)
            loss = self._draft.subject(**keys).loss(output, batch)
            stopped_in = "backward"
            backward_through(loss, None if keys["loss"] else output)
            return Step(keys, share_with_gradient(model), effort=self._effort)
        except Exception as error:
            return Step(keys, 0.0, error, stopped_in)


def _made_at(made: Any, path: tuple[Any, ...]) -> Any:
    for step in path:
        if step not in protocol.FORMS:
            made = made[step] if isinstance(made, (dict, list, tuple)) else getattr(made, step)
    return made


def _with_small_batch(inputs: Inputs) -> Inputs:
    """The inputs with a batch of two, where the batch is taken to be the first dimension of the first tensor."""
    shapes = {path: part["options"]["shape"] for path, part in walk(inputs) if is_tensor(part)}
    batch: list[int] = next(iter(shapes.values()), [])[:1]
    smaller = {(*path, "options", "shape", 0): BATCH for path, shape in shapes.items() if shape and shape[:1] == batch}
    return changed(inputs, smaller)
