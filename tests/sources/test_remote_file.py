import http.server
import random
import threading

import pytest

from tests.helpers.index import write_wheel
from vendorbox.sources.remote_file import open_remote
from vendorbox.survey.releases.contents import metadata_in


class InParts(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        whole = self.server.content
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        self.server.sent += last + 1 - first
        self.send_response(206)
        self.send_header("Content-Range", f"bytes {first}-{last}/{len(whole)}")
        self.end_headers()
        self.wfile.write(whole[first : last + 1])

    def log_message(self, *arguments):
        pass


def test_a_wheels_metadata_is_read_without_the_rest(tmp_path):
    wheel = write_wheel(tmp_path, "ops", "1", ["torch>=2"], {"ops.so": random.randbytes(1 << 22)})
    with http.server.HTTPServer(("127.0.0.1", 0), InParts) as server:
        server.content, server.sent = wheel.read_bytes(), 0
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with open_remote(f"http://127.0.0.1:{server.server_port}/ops.whl") as remote:
            metadata = metadata_in(remote)
        server.shutdown()
    assert "Requires-Dist: torch>=2" in metadata
    assert server.sent < 1 << 20


def test_a_server_that_gives_only_whole_files_is_refused(server):
    (server.folder / "ops.whl").write_text("whole")
    with pytest.raises(OSError, match="only whole files"):
        open_remote(f"{server.url}/ops.whl")
