from tests.helpers.lab import wait_until
from vendorbox.cli import output


def test_silent_work_is_said_to_go_on(monkeypatch, capsys):
    monkeypatch.setattr(output, "_LONGEST_SILENCE", 0.01)
    with output.never_silent():
        wait_until(lambda: "still working" in capsys.readouterr().err)
    assert capsys.readouterr().out == ""
