"""The `vendorbox` command, and the one place where a failure becomes an exit status.

Commands import their workflow when they run, which keeps `--help` and completion quick.
"""

import signal
import sys
import traceback
from contextlib import nullcontext

import click

from vendorbox.cli import (
    boxes,
    cache,
    checks,
    compare,
    doctor,
    editing,
    environment,
    explain,
    inspect,
    options,
    output,
    recipes,
    sharing,
    solve,
    targets,
)
from vendorbox.cli.files.commands import files
from vendorbox.cli.terminal import help_pages
from vendorbox.cli.terminal.watching import watching
from vendorbox.errors import UsageError, VendorboxError, nearest

_INTERRUPTED = 130


@help_pages.command(examples=['eval "$(vendorbox completion bash)"'])
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and box names.

    For bash, put the example's line into ~/.bashrc.
    """
    from click.shell_completion import get_completion_class

    completer = get_completion_class(shell)
    assert completer is not None
    print(completer(vendorbox, {}, "vendorbox", "_VENDORBOX_COMPLETE").source())


SECTIONS: dict[str, list[help_pages.Command]] = {
    "Every day": [boxes.add, checks.smoke, environment.run, environment.sync, environment.status],
    "Change boxes": [boxes.update, boxes.remove, editing.edit, editing.patch, files, recipes.recipes],
    "Set up a project": [boxes.init, sharing.adopt, environment.lock, targets.target, environment.join, sharing.ide],
    "Find a fault": [doctor.doctor, explain.explain, inspect.inspect, compare.compare, solve.solve],
    "Run it elsewhere": [sharing.snapshot, environment.bundle, sharing.export],
    "Other": [checks.demo, cache.cache, completion],
}


class _Commands(help_pages.Group):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, commands in SECTIONS.items():
            help_pages.write_commands(formatter, heading, commands, width=max(map(len, self.commands)))
        click.Command.format_options(self, ctx, formatter)  # a group's would list the commands again

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and not args[0].startswith("-") and not ctx.resilient_parsing:
            hint = nearest(args[0], list(self.commands), "`vendorbox --help` lists the commands")
            raise UsageError(f"there is no command `{args[0]}`", hint=hint)
        return super().resolve_command(ctx, args)


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    examples=["vendorbox add https://example.org/lab/flow.git --fix", "vendorbox run train.py"],
    epilog="`vendorbox COMMAND --help` has a command's options, and examples of it.",
)
@click.version_option(package_name="vendorbox", message="vendorbox %(version)s")
@options.verbose
def vendorbox() -> None:
    """Pin other people's PyTorch research code, import all of it in one process, and prove that it works.

    Each repo that you add to your project is called a box.
    """


for _section in SECTIONS.values():
    for _command in _section:
        vendorbox.add_command(_command if _command is environment.run else options.verbose(_command))


def invoke(arguments: list[str]) -> int:
    """Runs one command, shows its error if it fails, and gives the exit status."""
    output.start_logging()
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    for name in ("SIGTERM", "SIGHUP"):
        ending = getattr(signal, name, None)  # Windows has no SIGHUP
        if ending and signal.getsignal(ending) is signal.SIG_DFL:  # not under nohup
            signal.signal(ending, signal.default_int_handler)  # so that the work is taken back, as after Ctrl-C
    try:
        # A command that reads standard input waits for another program, which may need the terminal.
        with nullcontext() if "-" in arguments else watching():
            return int(vendorbox.main(arguments, prog_name="vendorbox", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except Exception as error:
        if output.is_verbose():
            output.remark(traceback.format_exc())
        failure = _as_failure(error)
        output.show_error(failure, as_json="--json" in arguments)
        return _INTERRUPTED if isinstance(error, click.Abort) else failure.exit_status


def _as_failure(error: Exception) -> VendorboxError:
    if isinstance(error, VendorboxError):
        return error
    if isinstance(error, click.UsageError):
        command = error.ctx.command_path if error.ctx else "vendorbox"
        return UsageError(error.format_message(), hint=f"see `{command} --help`")
    if isinstance(error, click.Abort):
        return VendorboxError("interrupted", hint="`vendorbox status` shows how the project stands")
    if isinstance(error, OSError):
        from vendorbox.support.files import is_refusal_to_link

        if is_refusal_to_link(error):
            hint = "turn on Developer Mode in Windows' settings, or work in WSL"
            return VendorboxError(f"Windows does not let you make a symbolic link: {error.filename2}", hint=hint)
        return VendorboxError(str(error), hint="check the path, its permissions, and the free space")
    return VendorboxError(
        f"unexpected {type(error).__name__}: {error}", hint="this is a bug in vendorbox; -v shows the traceback"
    )
