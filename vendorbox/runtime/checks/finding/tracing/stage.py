"""Stands in for what a training script expects around it: a command line, cards, workers and other programs."""

from __future__ import annotations

import argparse
import multiprocessing.process
import os
import re
import subprocess
import sys
import time
from typing import Any, Callable, NoReturn

import torch
import torch.multiprocessing
import torch.utils.data

from vendorbox.runtime.checks.finding.tracing.unknown import Unknown
from vendorbox.runtime.checks.kinds.model.making.preparing import start_group_of_one

_NAMES_A_CONFIG = re.compile(r"(^|_)(config|cfg|conf|opt|hparams|yaml|base)(_?(file|path|name))?$")


def set_stage(scratch: str) -> None:
    """Makes this process one in which a script runs alone, on the CPU, and starts and saves nothing."""
    os.environ["LOCAL_RANK"] = "0"
    _replace(subprocess.Popen, __init__=_refuse_programs, __del__=_do_nothing)
    _replace(os, system=_refuse_programs)
    _replace(time, sleep=_do_nothing)
    _replace(torch, save=_do_nothing, compile=lambda model=None, **_: model or (lambda each: each))
    _replace(torch.cuda, device_count=lambda: 1)
    _replace(torch.multiprocessing, spawn=lambda fn, args=(), *_, **__: fn(0, *args))
    _replace(multiprocessing.process.BaseProcess, start=_run_here, join=_do_nothing)
    for wrapper in (torch.nn.parallel.DistributedDataParallel, torch.nn.DataParallel):
        _replace(wrapper, __init__=_only_hold, forward=lambda self, *args, **kwargs: self.module(*args, **kwargs))
    _start_groups_of_one(scratch)
    _load_without_workers()


def _replace(owner: object, **attributes: object) -> None:
    for name, value in attributes.items():
        setattr(owner, name, value)


def _do_nothing(*_: object, **__: object) -> None:
    pass


def _refuse_programs(*_: object, **__: object) -> NoReturn:
    """Scripts call `wget` and `pip`, which the guard on Python's sockets would not stop."""
    raise FileNotFoundError("no program is started while a check is looked for")


def _run_here(process: Any) -> None:
    if process.daemon or "pool" in getattr(process._target, "__module__", ""):  # it would wait for work for ever
        _refuse_programs()
    process.run()


def _only_hold(wrapper: Any, module: Any, *_: object, **__: object) -> None:
    torch.nn.Module.__init__(wrapper)
    wrapper.module = module


def _start_groups_of_one(scratch: str) -> None:
    original = torch.distributed.init_process_group

    def start(*_: object, **__: object) -> None:
        _replace(torch.distributed, init_process_group=original)
        start_group_of_one(scratch, torch.device("cpu"))

    _replace(torch.distributed, init_process_group=start)


def _load_without_workers() -> None:
    iterate = torch.utils.data.DataLoader.__iter__

    def iterate_here(loader: Any) -> Any:
        vars(loader).update(num_workers=0, persistent_workers=False, pin_memory=False, timeout=0)
        return iterate(loader)

    _replace(torch.utils.data.DataLoader, __iter__=iterate_here)


def accept_any_command_line(config: str | None, note: Callable[[argparse.Namespace], None]) -> None:
    """Makes argparse take what it can of the command line, and fill in what is required.

    `config` is the file for an option that wants one. `note` is told of each result.
    """
    original = argparse.ArgumentParser.parse_known_args

    def parse(parser: Any, args: Any = None, namespace: Any = None) -> tuple[Any, list[str]]:
        for action in parser._actions:
            action.was_required = action.required or getattr(action, "was_required", False)
            action.required = False
        for group in parser._mutually_exclusive_groups:
            group.required = False
        words: list[str] = []
        for option in _by_option(sys.argv[1:] if args is None else args):
            try:
                original(parser, [*words, *option])
                words += option
            except (SystemExit, Exception):
                continue
        options, rest = original(parser, words, namespace)
        is_hydras = hasattr(options, "overrides") and hasattr(options, "config_name")  # which finds its own config
        for action in () if is_hydras else parser._actions:
            _fill_in(options, action, config)
        note(options)
        return options, rest

    _replace(argparse.ArgumentParser, parse_known_args=parse, parse_args=lambda *a, **k: parse(*a, **k)[0])


def require_nothing_of_click(click: Any) -> None:
    """Makes click's commands start without their required options, and with paths that do not exist."""
    original = click.Command.parse_args

    def parse(command: Any, context: Any, args: list[str]) -> Any:
        for parameter in command.params:
            parameter.required = False
            if isinstance(parameter.type, (click.Path, click.File)):
                parameter.type = click.STRING
        return original(command, context, args)

    _replace(click.Command, parse_args=parse)


def _by_option(words: list[str]) -> list[list[str]]:
    groups: list[list[str]] = [[]]
    for word in words:
        if re.match(r"--?[A-Za-z]", word):
            groups.append([])
        groups[-1].append(word)
    return groups


def _fill_in(options: argparse.Namespace, action: Any, config: str | None) -> None:
    value = getattr(options, action.dest, None)
    is_lost_file = isinstance(value, str) and re.search(r"\.(ya?ml|json|py)$", value) and not os.path.exists(value)
    is_wanted = action.was_required or action.dest.startswith(("config", "cfg")) or is_lost_file
    if config and _NAMES_A_CONFIG.search(action.dest) and is_wanted and (not value or is_lost_file):
        setattr(options, action.dest, [config] if action.nargs in ("*", "+") else config)
    elif value is None and action.was_required:
        guess = Unknown.named(action.dest) if action.type in (int, float) else action.dest
        guess = next(iter(action.choices or ()), guess)
        setattr(options, action.dest, [guess] if action.nargs == "+" else guess)
