import os
import tempfile

from vendorbox.runtime.native.store import writable_cache


def test_a_cache_that_cannot_be_written_gives_way_to_a_private_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    assert writable_cache(str(tmp_path / "new/cache")) == str(tmp_path / "new/cache")

    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write anywhere
    own = writable_cache("/nonexistent/.cache/vendorbox")
    assert (os.path.dirname(own), os.stat(own).st_mode & 0o777) == (str(tmp_path), 0o700)
    assert writable_cache("/nonexistent/.cache/vendorbox") == own
    os.chmod(own, 0o777)
    assert writable_cache("/nonexistent/.cache/vendorbox") != own
