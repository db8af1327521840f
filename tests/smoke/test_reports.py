import json
import re
import sys
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest

from vendorbox.smoke.page import html_report
from vendorbox.smoke.results import Memory, Result, StepResult

MARKUP = "</pre><script>alert(1)</script>]]>&amp; {{ 7 * 7 }} [red]"
HOSTILE = f"""
    import sys
    def check(device):
        sys.stdout.buffer.write({MARKUP.encode()!r} + b"\\x00\\x1b[31m\\xff\\xef\\xbf\\xbf https://me:secret@example.org/")
        raise ValueError({MARKUP!r} + "\\x08\\udc80")
"""


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_text_from_a_box_stays_text_in_all_four(bench):
    bench.write({"bad.py": HOSTILE, "good.py": "check = print", "empty/train.py": ""})
    bench.declare({"<b>bad</b>": 'script = "bad.py"', "good": 'script = "good.py"'})
    bench.append('[boxes.empty]\npath = "empty"\nsmoke = [{ import = ["train"], needs_gpu = true }]')
    arguments = ["smoke", "--env", sys.executable]
    shown = bench(*arguments, "--junit", "out/report.xml", "--html", "out/report.html", status=1).stdout
    document = bench(*arguments, "--json", status=1).stdout

    suites = ElementTree.parse(bench.root / "out/report.xml").getroot()
    assert [suites.get(key) for key in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    bad = suites.find("testsuite[@name='a']/testcase[@name='<b>bad</b>']")
    page = Page(bench.read("out/report.html"))
    assert not {"script", "link", "img"} & {tag for tag, _ in page.tags}
    assert "a: <b>bad</b> failed" in page.text
    for text in (shown, page.text, bad.find("failure").get("message"), bad.find("system-out").text):
        assert MARKUP in text
        assert text.replace("\n", "").isprintable()
    assert MARKUP in json.loads(document)["results"][0]["message"]
    assert "secret" not in shown + document + bench.read("out/report.xml") + page.text


def test_page_has_boxes_by_targets_and_a_plot():
    results = [
        Result(
            "flow", "step", "passed", target="cluster", partition="a100", card="A100", memory=Memory(per_step=(5, 6, 7))
        ),
        Result("flow", "step", "failed", "memory-leak", target="cluster", partition="v100", card="V100"),
    ]
    page = Page(html_report(results, "lab").decode())
    assert (
        " ".join(page.text.split()).count("cluster / a100A100cluster / v100V100 flow ✓ step ✗ step: memory-leak") == 1
    )
    assert [attributes["points"] for tag, attributes in page.tags if tag == "polyline"] == [
        "0.0,70.0 130.0,35.0 260.0,0.0"
    ]


def test_page_leads_with_what_failed_and_why():
    steps = (
        StepResult("forward", "failed", "too big", "out-of-memory"),
        StepResult("spawn", "failed", "a lambda", "not-picklable"),
    )
    failure = {"hint": "Run `less`.", "steps": steps, "traceback": "its frames", "output": "its log"}
    results = [
        Result("good", "step", "passed", proved="trained Net"),
        Result("idle", "step", "skipped", message="no card"),
        Result("bad", "step", "failed", "out-of-memory", "too big", **failure),
    ]
    body = html_report(results, "lab").decode().partition("<body>")[2]
    text = Page(body).text
    first = ["1 of 3 checks failed", "bad: step", "forward", "out-of-memory", "too big", "Run less.", "a lambda"]
    places = [text.index(each) for each in (*first, "its frames", "its log", "no card", "trained Net")]
    assert places == sorted(places)
    with_no_click = Page(re.sub(r"(?s)<details>.*?</details>", "", body)).text
    assert [each for each in (*first, "its frames", "no card", "trained Net") if each not in with_no_click] == []


@pytest.mark.parametrize(
    ("statuses", "verdict"),
    [
        (["passed", "passed"], '"passed">✓ All 2 checks passed'),
        (["passed", "skipped"], "1 of 2 checks passed, 1 skipped"),
        (["skipped"], "Nothing was proved: every check was skipped"),
        ([], "Nothing was proved: there are no checks"),
    ],
)
def test_verdict_is_green_only_if_every_check_ran(statuses, verdict):
    page = html_report([Result("flow", "step", status) for status in statuses], "lab").decode()
    assert f"{verdict}</h1>" in page
    assert ('<h1 class="passed"' in page) == (set(statuses) == {"passed"})


def test_a_fix_stays_text_and_keeps_its_order():
    hint = f"Run `{MARKUP}` \u202eor `not"
    page = Page(html_report([Result("flow", "step", "failed", hint=hint)], "lab").decode())
    assert f"Run {MARKUP} \\u202eor `not" in page.text
    assert "script" not in {tag for tag, _ in page.tags}


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--html", "a"], "is a directory"),
        (["--partition", "gpu"], "goes with --slurm"),
        (["--slurm", "--partition", "a\n#SBATCH"], "not the name of a partition"),
        (["--gpu", "--device", "mps"], "--gpu means CUDA"),
    ],
)
def test_bad_usage(bench, arguments, said):
    bench.declare({})
    assert said in bench.refuses("smoke", *arguments, status=2)


def test_fingerprints_that_a_merge_has_broken(bench):
    bench.write({"check.py": "check = lambda device: [1.5, 2]", "fingerprints/a.json": "<<<<<<< HEAD"})
    bench.declare({"x": 'script = "check.py"'})
    assert "--record" in bench("smoke", "--env", sys.executable, status=1).stderr
    bench("smoke", "--env", sys.executable, "--record")
    assert bench.json("smoke", "--env", sys.executable)["results"][0]["steps"][-1]["name"] == "drift"
