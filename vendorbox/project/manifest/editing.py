"""Changes to the manifest's text that keep its comments, order and line ends."""

import io
import itertools
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import tomlkit
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from tomlkit.items import AoT, Array, Comment, InlineTable, Table, Whitespace

from vendorbox.support.text import one_line

_LONGEST_LIST = 100  # characters, on one line
REMARK = "#:"  # begins a comment that is vendorbox's own, and goes when its box does
NOT_COMPILED_YET = "Its extensions are not compiled yet"  # begins a remark that goes with `deferred`
LEFT_OUT = "Left out of `requires`"  # begins a remark that lists packages, after a colon


class ManifestText:
    """A manifest's text, being edited. It must be text that `parse_manifest` has accepted."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._text = text.replace("\r\n", "\n")

    def __str__(self) -> str:
        return self._text.replace("\n", self._newline)

    def set_project_key(self, key: str, value: object) -> None:
        """Sets a key in `[project]`, which is added if need be."""
        with self._document() as document:
            if "project" not in document:
                document["project"] = tomlkit.table()
            _set(document["project"], key, value)

    def drop_key(self, *keys: str) -> None:
        """Takes out a key that the text has, such as `"project", "python"`."""
        with self._document() as table:
            for key in keys[:-1]:
                table = table[key]
            del table[keys[-1]]

    def add_target(self, name: str, keys: Mapping[str, object]) -> None:
        self._add_table("targets", name, keys)

    def remove_target(self, name: str) -> None:
        self.remove_entry(["targets"], name)

    def add_box(self, name: str, keys: Mapping[str, object]) -> None:
        self._add_table("boxes", name, keys)

    def set_box_keys(self, name: str, keys: Mapping[str, object]) -> None:
        with self._document() as document:
            for key, value in keys.items():
                _set(document["boxes"][name], key, value)

    def add_to_list(self, box: str, key: str, reasons: Mapping[str, str], inherited: Sequence[str] = ()) -> None:
        """Appends values to one of a box's lists.

        Each value gets a line, with its reason as a comment. A new list starts with what is `inherited`.
        """
        with self._document() as document:
            table = document["boxes"][box]
            if key not in table:
                _set(table, key, tomlkit.array())
                table[key].extend(inherited)
            written = table[key].as_string()
        lines = [f"    {tomlkit.item(value).as_string()},  # {one_line(reason)}\n" for value, reason in reasons.items()]
        with self._document() as document:
            document["boxes"][box][key] = tomlkit.array(opened_array(written) + "".join(lines) + "]")
        if key in ("requires", "private"):
            self.drop_from_left_out(box, [canonicalize_name(Requirement(value).name) for value in reasons])

    def values_of(self, box: str, key: str, inherited: Sequence[str] = ()) -> list[str]:
        """One of a box's lists as the text has it by now, or else what is `inherited`."""
        return list(tomllib.loads(self._text)["boxes"][box].get(key, inherited))

    def drop_from_list(
        self, box: str, key: str, is_dropped: Callable[[str], bool], inherited: Sequence[str] = ()
    ) -> None:
        """Takes values out of one of a box's lists, with their comments.

        An empty list goes, unless it overrides a recipe's or has other comments.
        """
        if not any(map(is_dropped, self.values_of(box, key, inherited))):
            return
        with self._document() as document:
            table = document["boxes"][box]
            if key not in table:
                _set(table, key, list(inherited))
            for i in reversed(range(len(table[key]))):
                if is_dropped(str(table[key][i])):
                    del table[key][i]
            if (
                not table[key]
                and "recipe" not in table
                and "#" not in table[key].as_string() + table[key].trivia.comment
            ):
                del table[key]

    def stop_deferring(self, box: str) -> None:
        """Takes `deferred` out of the entries of a box's `build`, so that the next sync compiles them."""
        with self._document() as document:
            given = document["boxes"][box].get("build", [])
            for entry in given if isinstance(given, list) else [given]:
                if isinstance(entry, dict):
                    entry.pop("deferred", None)
        self.remove_remark(box, NOT_COMPILED_YET)

    def add_build(self, box: str, entry: str | Mapping[str, Any], module: str) -> None:
        """Adds an entry to a box's `build`. If its script is there already, the module goes from `skip` to `needed`."""
        script = entry if isinstance(entry, str) else entry.get("setup")
        with self._document() as document:
            table = document["boxes"][box]
            given = table.get("build", [])
            entries = given if isinstance(given, list) else [given]
            same = [each for each in entries if isinstance(each, dict) and script and each.get("setup") == script]
            if same:
                if module in same[0].get("skip", ()):
                    same[0]["skip"].remove(module)
                if "needed" in same[0]:
                    same[0]["needed"].append(module)
            elif isinstance(given, AoT | Table):
                added = tomlkit.table()
                added.update({"setup": entry} if isinstance(entry, str) else entry)
                table["build"] = AoT([*entries, added])
            elif isinstance(given, Array):
                given.append(inline(entry))
            elif script not in entries:
                _set(table, "build", [*(each.unwrap() for each in entries), entry])

    def add_remarks(self, lines: Sequence[str]) -> None:
        """Writes comments of vendorbox's at the end, which is below a box that has just been added."""
        self._text += "".join(f"{REMARK} {one_line(line)}".rstrip() + "\n" for line in lines)

    def remove_remark(self, box: str, beginning: str) -> None:
        """Takes out the comments of vendorbox's below a box that begin with these words."""
        self._text = "".join(
            line
            for keys, lines in _sections(self._text)
            for line in lines
            if keys[:2] != ["boxes", box] or not line.startswith(f"{REMARK} {beginning}")
        )

    def drop_from_left_out(self, box: str, packages: Collection[str]) -> None:
        """Takes packages that a box now has out of the remark that calls them left out. An empty remark goes."""

        def without_them(line: str) -> str:
            if not line.startswith(f"{REMARK} {LEFT_OUT}"):
                return line
            label, _, listed = line.rstrip().rpartition(": ")
            rest = [each for each in listed.split(", ") if canonicalize_name(each) not in packages]
            return f"{label}: {', '.join(rest)}\n" if rest else ""

        self._text = "".join(
            without_them(line) if keys[:2] == ["boxes", box] else line
            for keys, lines in _sections(self._text)
            for line in lines
        )

    def has_comment_lines(self, box: str) -> bool:
        """Whether the user has written comments on lines of their own, among a box's keys."""
        lines = [line.strip() for keys, own in _sections(self._text) if keys[:2] == ["boxes", box] for line in own]
        among_keys = itertools.dropwhile(lambda line: line[:1] in ("", "#"), reversed(lines))
        return any(line.startswith("#") and not line.startswith(REMARK) for line in among_keys)

    def add_check(self, box: str, lines: Sequence[str]) -> None:
        """Adds a check below a box's other tables. `lines` are its keys and comments, as TOML."""
        sections = _sections(self._text)
        own = [place for place, (keys, _) in enumerate(sections) if keys[:2] == ["boxes", box]]
        last = sections[own[-1] if own else -1][1]
        closing = list(itertools.takewhile(lambda line: line.lstrip()[:1] in ("", "#"), reversed(last)))[::-1]
        end = len(last) - len(list(itertools.dropwhile(lambda line: line.startswith(REMARK), closing)))
        header = f"[[boxes.{tomlkit.key(box).as_string()}.smoke]]"
        last[:end] = ["".join(last[:end]).rstrip("\n"), "\n".join(["\n", header, *lines, ""])]
        text = "".join(line for _, section in sections for line in section)
        if _parse(text) is not None:
            self._text = text
            return
        with self._document() as document:  # the box, or its list of checks, is written inline
            table = document["boxes"][box]
            _set(table, "smoke", [*table.unwrap().get("smoke", ()), tomllib.loads("\n".join(lines))])

    def has_key(self, box: str, key: str) -> bool:
        """Whether a box's table has a key, as the text stands by now."""
        return key in tomllib.loads(self._text)["boxes"][box]

    def add_line(self, table: Sequence[str], line: str) -> bool:
        """Adds a line after the last key under a table's header. False if it has none, or TOML forbids the line."""
        sections = _sections(self._text)
        for keys, lines in sections:
            if keys == list(table):
                last = max(i for i, each in enumerate(lines) if each.lstrip()[:1] not in ("", "#"))
                lines[last] = lines[last].removesuffix("\n") + f"\n{line}\n"
                return self._take("".join(each for _, section in sections for each in section))
        return False

    def add_section(self, section: str) -> bool:
        """Adds a table with its header, above the boxes. False if TOML forbids it."""
        sections = _sections(self._text)
        place = next((i for i, (keys, _) in enumerate(sections) if keys[:1] == ["boxes"]), len(sections))
        above, below = ([line for _, lines in part for line in lines] for part in (sections[:place], sections[place:]))
        while below and above and above[-1].startswith("#"):  # which is about the first box
            below.insert(0, above.pop())
        parts = ["".join(above).rstrip("\n"), section.rstrip("\n"), "".join(below).rstrip("\n")]
        return self._take("\n\n".join(filter(None, parts)) + "\n")

    def set_entry(self, table: Sequence[str], name: str, entry: Mapping[str, Any]) -> None:
        """Sets a table inside another. One that is there is changed key by key, which keeps its form and comments."""
        with self._document() as document:
            holder = document
            for key in (*table, name):
                if key not in holder:
                    _set(holder, key, {})
                holder = holder[key]
            for key in [key for key in holder if key not in entry]:
                del holder[key]
            for key, value in entry.items():
                if holder.get(key) != value:
                    _set(holder, key, value)

    def remove_entry(self, table: Sequence[str], name: str) -> None:
        """Takes a table out of another, in whichever form it is written."""
        self._remove_table_lines([*table, name])
        with self._document() as document:  # one that is written inline, or with dotted keys
            for key in table:
                document = document.get(key, {})
            document.pop(name, None)

    def _remove_table_lines(self, table: Sequence[str]) -> None:
        """Takes out a table that has a header, by its lines, since tomlkit would take the next one's comment along."""
        kept = ""
        for keys, lines in _sections(self._text):
            if keys[: len(table)] == list(table):
                closing = list(itertools.takewhile(lambda line: line.lstrip()[:1] in ("", "#"), reversed(lines)))[::-1]
                lines = list(itertools.dropwhile(lambda line: line.isspace() or line.startswith(REMARK), closing))
            kept += "".join(lines)
        self._text = kept.rstrip("\n") + "\n"

    def _take(self, text: str) -> bool:
        if _parse(text) is None:
            return False
        self._text = text
        return True

    def remove_box(self, name: str) -> None:
        self.remove_entry(["boxes"], name)

    def add_requirement(self, requirement: Requirement) -> None:
        """Adds to the project's `requires`, in place of a line for the same package under the same marker."""
        with self._document() as document:
            requires = document.get("project", {}).get("requires")
            for i, old in enumerate(map(Requirement, requires or ())):
                if _same_package(old, requirement.name) and old.marker == requirement.marker:
                    requires[i] = str(requirement)
                    return
            if requires is not None:
                requires.append(str(requirement))
                return
        self.set_project_key("requires", [str(requirement)])

    def remove_requirement(self, name: str) -> None:
        """Takes every line for a package out of the project's `requires`."""
        with self._document() as document:
            requires = document["project"]["requires"]
            for i in reversed(range(len(requires))):
                if _same_package(Requirement(requires[i]), name):
                    del requires[i]

    def _add_table(self, section: str, name: str, keys: Mapping[str, object]) -> None:
        with self._document() as document:
            if isinstance(document.get(section), InlineTable):
                document[section][name] = dict(keys)
                return
        before = self._text.rstrip("\n") + "\n\n" if self._text.strip() else ""
        self._text = before + tomlkit.dumps({section: {name: keys}})

    @contextmanager
    def _document(self) -> Iterator[Any]:
        document = tomlkit.parse(self._text)
        yield document
        self._text = document.as_string()


def opened_array(array: str) -> str:
    """An array's text up to where another line can go."""
    if "#" not in array:
        return "[\n" + "".join(f"    {tomlkit.item(value).as_string()},\n" for value in tomlkit.array(array))
    body = array[:-1].rstrip()
    return f"{body}\n" if _parse(f'x = {body}\n""]') is not None else f"{body}\n    ,\n"


def _set(table: Any, key: str, value: object) -> None:
    """Sets a key above a table's closing comments.

    tomlkit would put it below the one that introduces the next table.
    """
    closing = []
    while isinstance(table, Table) and table.value.body and isinstance(table.value.body[-1][1], Comment | Whitespace):
        closing.append(table.value.body.pop())
    table[key] = inline(value)
    if isinstance(value, list) and len(str(value)) > _LONGEST_LIST:
        table[key].multiline(True)
    if closing:
        table.value.body.extend(reversed(closing))


def inline(value: object) -> Any:
    """A value with its tables inline. tomlkit would give a table in a list a header of its own."""
    if isinstance(value, list):
        array = tomlkit.array()
        array.extend(map(inline, value))
        return array
    if isinstance(value, dict):
        table = tomlkit.inline_table()
        table.update({key: inline(item) for key, item in value.items()})
        return table
    return value


def _same_package(requirement: Requirement, name: str) -> bool:
    return canonicalize_name(requirement.name) == canonicalize_name(name)


def _sections(text: str) -> list[tuple[list[str], list[str]]]:
    """Each table's keys, and its lines from its header up to the next."""
    sections: list[tuple[list[str], list[str]]] = [([], [])]
    for line in io.StringIO(text):
        # In the middle of a list or a string, the section so far does not parse.
        if line.lstrip().startswith("[") and _parse("".join(sections[-1][1])) is not None:
            keys = []
            table = _parse(line)
            while isinstance(table, dict) and table:
                ((key, table),) = table.items()
                keys.append(key)
            sections.append((keys, []))
        sections[-1][1].append(line)
    return sections


def _parse(text: str) -> Any:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None
