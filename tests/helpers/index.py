"""A package index of stand-in releases, served over HTTP on this machine."""

import base64
import hashlib
import http.server
import threading
import zipfile
from functools import partial

from tests.helpers.files import write_tar


def write_wheel(folder, name, version, requires=(), files=None, tag="py3-none-any"):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    contents = {
        **(files or {f"{module}/__init__.py": f"__version__ = {version!r}\n"}),
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
    }
    record = "".join(f"{path},,{len(text)}\n" for path, text in contents.items()) + f"{info}/RECORD,,\n"
    path = folder / f"{module}-{version}-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, text in {**contents, f"{info}/RECORD": record}.items():
            wheel.writestr(zipfile.ZipInfo(member), text)
    return path


class _Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        login = self.server.login
        if login and self.headers["Authorization"] != "Basic " + base64.b64encode(login.encode()).decode():
            self.send_response(401)
            self.send_header("WWW-Authenticate", "Basic")
            self.end_headers()
        else:
            super().do_GET()

    def end_headers(self):
        self.send_header("Cache-Control", "max-age=3600" if self.path.endswith(".whl") else "max-age=0")
        super().end_headers()

    def log_message(self, *arguments):
        pass


class Server(http.server.ThreadingHTTPServer):
    def __init__(self, folder):
        folder.mkdir(parents=True, exist_ok=True)
        super().__init__(("127.0.0.1", 0), partial(_Handler, directory=str(folder)))
        self.folder, self.requests, self.login = folder, [], None
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


class Shelf:
    """The files of one index."""

    def __init__(self, folder):
        self.folder = folder

    def wheel(self, name, version, requires=(), files=None, tag="py3-none-any", uploaded=None):
        return self._list(write_wheel(self._folder(name), name, version, requires, files, tag), uploaded)

    def sdist(self, name, version, files):
        top = f"{name.replace('-', '_')}-{version}"
        members = {f"{top}/{path}": text for path, text in files.items()}
        return self._list(write_tar(self._folder(name) / f"{top}.tar.gz", members))

    def _folder(self, name):
        (self.folder / name).mkdir(parents=True, exist_ok=True)
        return self.folder / name

    def _list(self, path, uploaded=None):
        page, dated = path.parent / "index.html", f' data-upload-time="{uploaded}T00:00:00Z"' * bool(uploaded)
        link = f'<a href="{path.name}#sha256={hashlib.sha256(path.read_bytes()).hexdigest()}"{dated}>{path.name}</a>'
        present = {file.name for file in path.parent.iterdir()} - {path.name}
        lines = page.read_text().splitlines() if page.exists() else []
        others = [line for line in lines if line.removesuffix("</a>").rpartition(">")[2] in present]
        page.write_text("\n".join(sorted([*others, link])))
        return path


class Index(Server, Shelf):
    """Its torch and torchvision have real version numbers, and the real ones' loose metadata."""

    def __init__(self, folder):
        super().__init__(folder)
        for version in ("2.14.1", "2.16.0"):
            self.wheel("torch", version)
        for version in ("0.29.1", "0.29.2"):
            self.wheel("torchvision", version, ["torch>=2.14.0"])


class TorchIndex(Server):
    """Laid out like PyTorch's own, with a folder for each CUDA build."""

    def __init__(self, folder):
        super().__init__(folder)
        self.release("2.7.1", "0.22.1", "cpu", "cu118", "cu126", "cu128")
        self.release("2.14.1", "0.29.1", "cpu", "cu126", "cu130", "cu132")
        self.release("2.16.0", "0.29.2", "cpu", "cu132")

    def __getitem__(self, variant):
        return Shelf(self.folder / variant)

    def release(self, torch, torchvision, *variants, requires=()):
        for variant in variants:
            self[variant].wheel("torch", f"{torch}+{variant}", requires)
            self[variant].wheel("torchvision", f"{torchvision}+{variant}", ["torch>=2"])
