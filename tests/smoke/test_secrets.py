"""The values of secret variables reach no report and no log."""

import io
import json
import sys

from vendorbox.diagnosis import explain_stream
from vendorbox.runtime.redaction import Redactor

TOKEN = "hf_" + "SEKRET" * 6
TELLS_ALL = """
    import json, os, socket, subprocess, sys
    def check(device):
        os.environ["LOADED_TOKEN"] = "SEKRET".join("ab")  # as from a .env file
        own = {**os.environ, "CHILDS_API_KEY": "SEKRET".join("cd")}
        subprocess.call([sys.executable, "-c", "import os; print(os.environ['CHILDS_API_KEY'])"], env=own)
        secrets = {name: os.environ[name] for name in ("HF_TOKEN", "DB_PASSWORD", "LOADED_TOKEN")}
        print(secrets, json.dumps(secrets), os.environb[b"DB_PASSWORD"])
        try:
            socket.gethostbyname(secrets["LOADED_TOKEN"] + ".invalid")
        except OSError:
            pass
        raise ValueError(secrets)
"""


def test_no_report_holds_a_secret(bench, runtime_python):
    keyed = "import os\ncheck = lambda _: {os.environ['HF_TOKEN']: 1.0}"
    bench.write({"tells.py": TELLS_ALL, "keyed.py": keyed})
    checks = {"tells": 'script = "tells.py"', "keyed": 'script = "keyed.py"'}
    checks["shell"] = 'command = ["sh", "-c", "echo $HF_TOKEN; exit 1"]'
    variables = {"HF_TOKEN": TOKEN, "DB_PASSWORD": "é'\"SEKRET\\"}
    reports = ["--record", "--html", "r.html", "--junit", "r.xml"]
    results = bench.smoke(checks, *reports, python=runtime_python, **variables)
    shown = bench("smoke", "--env", runtime_python, status=1, **variables)

    files = ["r.html", "r.xml", "fingerprints/a.json", ".vendorbox/reports/a.json"]
    for text in (json.dumps(results), shown.stdout + shown.stderr, *map(bench.read, files)):
        assert "SEKRET" not in text
        assert "[HF_TOKEN]" in text
    assert "[CHILDS_API_KEY]" in results["tells"]["output"]
    assert results["tells"]["warnings"] == ["tried to reach [LOADED_TOKEN].invalid, which was refused"]
    assert shown.stdout.endswith("2 failed, 1 passed\n")  # so the fingerprint still fits


def test_secret_that_the_end_of_the_output_cuts_through(bench):
    """Also where the supervisor is killed before it can take any out."""
    prints = "import os\ndef check(_):\n    print(os.environ['HF_TOKEN'] + '.' * 19_980)\n"
    bench.write({"prints.py": prints, "kills.py": prints + "    os.kill(os.getppid(), 9); os._exit(0)"})
    checks = {name: f'script = "{name}.py"' for name in ("prints", "kills")}
    for result in bench.smoke(checks, python=sys.executable, HF_TOKEN=TOKEN, TMPDIR=str(bench.root.parent)).values():
        assert result["output"].startswith("[HF_TOKEN]...")


def test_explain_shows_no_part_of_a_secret(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    error = "RuntimeError: CUDA out of memory"
    cut_by_the_width = [f"{error} {'x' * filler} {TOKEN} and more" for filler in range(320, 380, 7)]
    for log in (f"{error} with {TOKEN}", *cut_by_the_width):
        finding = explain_stream(io.BytesIO(log.encode()))
        assert finding.cause == "out-of-memory"
        assert "hf_S" not in finding.line


def test_stumps_count_only_where_there_was_a_cut():
    redactor, text = Redactor({TOKEN: "T"}), f"{TOKEN[9:]} and {TOKEN[:9]}"
    assert redactor.excerpt(text, cut_start=True, cut_end=True) == "[T] and [T]"
    assert redactor.excerpt(text, cut_start=False, cut_end=False) == text
