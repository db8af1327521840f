"""`vendorbox cache`."""

from typing import TYPE_CHECKING, Any

import click

from vendorbox.cli import options, output
from vendorbox.cli.terminal import help_pages

if TYPE_CHECKING:
    from collections.abc import Iterable

    from vendorbox.workflows.cache import CacheEntry


@help_pages.group(invoke_without_command=True, examples=["vendorbox cache"])
@options.as_json
@click.pass_context
def cache(context: click.Context, as_json: bool) -> None:
    """Show or prune the cache that all your projects share.

    The cache holds downloads, git mirrors, toolchains, builds and bytecode.
    """
    from rich.filesize import decimal

    from vendorbox.support.user_folders import cache_folder
    from vendorbox.workflows.cache import entries

    if context.invoked_subcommand:
        return
    groups = _grouped(entries())
    total = sum(group["bytes"] for group in groups)
    if as_json:
        output.show_json({"path": cache_folder(), "bytes": total, "contents": groups})
        return
    rows = [(each["kind"], each["name"], str(each["entries"]), decimal(each["bytes"])) for each in groups]
    if rows:
        output.show_table(["Kind", "Of", "Entries", "Size"], rows)
    output.say(f"{decimal(total)} in {cache_folder()}")


@cache.command(examples=["vendorbox cache prune --days 7"])
@click.option(
    "--days",
    type=click.FloatRange(0),
    default=30,
    metavar="N",
    help="Keep what was used in the last N days. The default is 30.",
)
@click.option("--all", "everything", is_flag=True, help="Empty the cache, downloads and git mirrors included.")
@options.as_json
@options.verbose
def prune(days: float, everything: bool, as_json: bool) -> None:
    """Delete builds, toolchains and bytecode that are not in use.

    A project that is synced keeps working.
    """
    from rich.filesize import decimal

    from vendorbox.support.text import format_count
    from vendorbox.workflows.cache import prune

    removed = prune(days, everything=everything)
    freed = sum(entry.bytes for entry in removed)
    if as_json:
        output.show_json({"bytes": freed, "removed": _grouped(removed)})
    else:
        output.say(f"Removed {format_count(len(removed), 'entry', 'entries')}, {decimal(freed)}")


def _grouped(entries: "Iterable[CacheEntry]") -> list[dict[str, Any]]:
    sizes: dict[tuple[str, str], list[int]] = {}
    for entry in entries:
        sizes.setdefault((entry.kind, entry.name), []).append(entry.bytes)
    return [
        {"kind": kind, "name": name, "entries": len(each), "bytes": sum(each)} for (kind, name), each in sizes.items()
    ]
