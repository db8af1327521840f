"""Results as JUnit XML: a suite for each box, and a case for each check."""

from collections import defaultdict
from collections.abc import Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from vendorbox.smoke.results import Result
from vendorbox.support.text import printable

_FACTS = ("device", "card", "target", "partition", "torch", "cause", "proved", "model", "parameters", "optimizer_steps")


def junit_report(results: Sequence[Result]) -> bytes:
    """The XML file that `smoke --junit` writes."""
    by_box = defaultdict(list)
    for result in results:
        by_box[result.box].append(result)
    root = Element("testsuites", _totals(results), name="vendorbox smoke")
    for box, its_results in by_box.items():
        suite = SubElement(root, "testsuite", _totals(its_results), name=box)
        suite.extend(map(_case, its_results))
    indent(root)
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))


def _totals(results: Sequence[Result]) -> dict[str, str]:
    statuses = [result.status for result in results]
    counts = {
        "tests": len(results),
        "failures": statuses.count("failed"),
        "errors": 0,
        "skipped": statuses.count("skipped"),
    }
    return {
        **{name: str(number) for name, number in counts.items()},
        "time": f"{sum(each.seconds for each in results):.2f}",
    }


def _case(result: Result) -> Element:
    name = f"{result.check} [{result.partition}]" if result.partition else result.check
    case = Element("testcase", classname=result.box, name=printable(name), time=f"{result.seconds:.2f}")
    properties = SubElement(case, "properties")
    facts = [(key, getattr(result, key)) for key in _FACTS]
    imported = ("imported", " ".join(result.imported))
    steps = [(f"step.{step.name}", step.status) for step in result.steps]
    for key, value in (*facts, imported, *steps, *(("note", note) for note in result.notes)):
        if value not in (None, ""):
            SubElement(properties, "property", name=key, value=printable(str(value)))
    if result.status == "failed":
        failure = SubElement(case, "failure", message=printable(result.message), type=result.cause or "error")
        failure.text = printable("\n".join(filter(None, [result.traceback, result.hint])))
    elif result.status == "skipped":
        SubElement(case, "skipped", message=printable(result.message))
    if result.output:
        SubElement(case, "system-out").text = printable(result.output)
    return case
