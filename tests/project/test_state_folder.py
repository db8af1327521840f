"""A snapshot, the stamps and the recovery go by the table, and would overlook an entry that it lacks."""

from tests.helpers.busy_lab import make_busy
from vendorbox.project.state_folder import StateEntry


def test_the_table_has_every_entry_that_commands_make(lab, index, upstream):
    make_busy(lab, index, upstream)
    lab.write({"external/flow/utils.py": "WHO = 'edited'\n"})
    lab("sync", "--force", "flow")
    lab("run", "train.py")
    lab("smoke", "released")
    lab("ide")
    lab("bundle", "all.zip")
    lab("edit", "flow")
    found = {path.name for path in (lab.root / ".vendorbox").iterdir()}
    assert {"discarded", "editing", "editors.json", "reports", "scratch"} <= found
    assert found <= {entry.value.name for entry in StateEntry}
