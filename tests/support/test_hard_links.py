import os

import pytest

from tests.helpers.files import write_tree
from vendorbox.support.hard_links import unshare, unshare_new


@pytest.mark.parametrize("way", [unshare, unshare_new])
def test_only_large_binaries_stay_links(tmp_path, way):
    files = {f"folder {number}/ü/m.py": f"x = {number}" for number in range(8)}
    files |= {"empty.py": "", "tool": "#!/bin/sh", "large.h": "0123456" * 400_000, "lib/large.so": "\0" * (2 << 20)}
    cache, folder = write_tree(tmp_path / "cache", files), tmp_path / "site"
    (cache / "tool").chmod(0o575)
    for name in files:
        os.utime(cache / name, ns=(1, 1_700_000_000_123_456_789))
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.link(cache / name, folder / name)
    (folder / "link").symlink_to("lib")

    way(folder)

    def facts(top):
        return [((top / name).read_text(), (top / name).stat().st_mode, (top / name).stat().st_mtime) for name in files]

    assert facts(folder) == facts(cache)
    assert [name for name in files if (folder / name).samefile(cache / name)] == ["lib/large.so"]
    assert os.readlink(folder / "link") == "lib"
