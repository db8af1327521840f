"""Each log gets its cause, however it is dressed."""

import io
import re
import tomllib
from pathlib import Path

import pytest

from tests.helpers.lab import REPOSITORY
from vendorbox.diagnosis import CAUSES, explain_stream, explain_text
from vendorbox.diagnosis.rules import RULES


def read(name):
    return tomllib.loads(Path(__file__).with_name(name).read_text("utf-8"))


SAMPLES = {case["id"]: case for case in read("logs.toml")["case"]}
COURSES = read("courses.toml")
MESSAGES = read("messages.toml")
LOGS = SAMPLES | COURSES


def cause_of(log):
    finding = explain_text(log)
    return finding.cause if finding else "none"


def mislabelled(dress):
    found = {name: cause_of(dress(case["log"])) for name, case in LOGS.items()}
    return {name: cause for name, cause in found.items() if cause != LOGS[name]["cause"]}


@pytest.mark.parametrize("name", LOGS)
def test_log(name):
    case = LOGS[name]
    assert cause_of(case["log"]) == case["cause"]
    if "shows" in case:
        finding = explain_text(case["log"])
        assert case["shows"] in finding.line
        assert case["shows"] in case["log"].split("\n")[finding.line_number - 1]


@pytest.mark.parametrize("cause", MESSAGES)
def test_messages(cause):
    traceback = 'Traceback (most recent call last):\n  File "fit.py", line 3, in <module>\n    main()\n'
    messages = MESSAGES[cause].splitlines()
    found = {text: cause_of(traceback + text if re.match(r"[\w.]+Error: ", text) else text) for text in messages}
    assert found == dict.fromkeys(messages, cause)


@pytest.mark.parametrize(
    "prefix",
    [
        "[rank12]: ",
        " 3: ",
        "[default0]:",
        "[1,3]<stderr>:",
        "gpu-node07: ",
        "2024-03-02T10:15:41.2071234Z ",
        "2024-03-02 10:15:41,207 - ERROR - ",
        "[2024-03-02 10:15:41][train][INFO] - ",
        "May 23 16:08:11 ",
        "E0302 10:15:41.207000 4411 api.py:826] ",
        "#12 41.07 ",
        "trainer_1  | ",
        "\x1b[36m(Worker pid=4411, ip=192.0.2.1)\x1b[0m ",
    ],
)
def test_prefix_on_every_line(prefix):
    assert mislabelled(lambda log: "".join(f"{prefix}{line}\n" for line in log.split("\n"))) == {}


def test_colour_on_every_word():
    assert mislabelled(lambda log: re.sub(r"(?<= )\w+(?= )", "\x1b[01;31m\x1b[K\\g<0>\x1b[m\x1b[K", log)) == {}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16-le", "utf-16-be"])
def test_encodings_with_crlf(encoding):
    log = SAMPLES["c17"]["log"]
    mark = "" if encoding == "utf-8-sig" else "\ufeff"
    finding = explain_stream(io.BytesIO((mark + log.replace("\n", "\r\n")).encode(encoding)))
    assert (finding.cause, finding.line, finding.line_number) == ("removed-cpp-api", log.splitlines()[0], 1)


def test_bytes_that_are_no_text():
    log = SAMPLES["c17"]["log"].encode("gbk")
    assert explain_stream(io.BytesIO(bytes(range(256)) * 9 + b"\n" + log)).cause == "removed-cpp-api"
    assert explain_stream(io.BytesIO(bytes(range(256)))) is None
    assert explain_stream(io.BytesIO()) is None


def test_rules_and_manual_cover_every_cause():
    assert {rule.cause for rule in RULES} == {*CAUSES, None}
    manual = (REPOSITORY / "docs/reference/causes.md").read_text("utf-8")
    listed = dict(re.findall(r"^\| `([a-z-]+)` \| ([A-Za-z].+\.) \|$", manual, re.MULTILINE))
    assert listed == {name: cause.meaning for name, cause in CAUSES.items()}
