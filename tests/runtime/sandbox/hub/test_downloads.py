"""Downloads that are served from pins. Their addresses are on a server here that has nothing, or in a check."""

import shlex
import subprocess

import pytest

from tests.helpers import pythons
from tests.helpers.files import write_tree
from tests.helpers.hosts import Host, Hub

FETCH = "import urllib.request\ndef fetch(url):\n    return urllib.request.urlopen(url).read().decode()\n"


def test_each_box_gets_its_own_pin_and_other_addresses_go_out(runtime_python, plain, server):
    url = f"{server.url}/net.pth"
    write_tree(server.folder, {"net.pth": "unpinned", "other": "other"})
    plain.write({"a/net.py": FETCH, "b/net.py": FETCH, "c/net.py": FETCH})
    for box, digest in (
        ("a", "ca978112ca1bbdcafac231b39a23dc4da786eff8147c4e72b9807785afee48bb"),
        ("b", "3e23e8160039594a33894f6564e1b1348bbd7a0088d42c4acb73eeaed59c009d"),
    ):
        plain.write({f"{box}.pth": box})
        plain.append(f'[boxes.{box}]\npath = "{box}"')
        plain.append(f'files.w = {{ url = "{box}.pth", sha256 = "{digest}", serves = "{url}" }}')
    plain.append('[boxes.c]\npath = "c"')
    plain("sync")
    code = f"""
import urllib.request, vendorbox
fetch = {{box: vendorbox.load(box, "net:fetch") for box in "abc"}}
print(*(fetch[box]("{url}?download=1") for box in "abc"), fetch["a"]("{server.url}/other"))
with vendorbox.use("b"):
    print(open(urllib.request.urlretrieve("{url}", "saved")[0]).read())
"""
    done = plain("run", "python", "-c", code, VENDORBOX_ENV=str(runtime_python))
    assert done.stdout.split() == ["a", "b", "unpinned", "other", "b"]


def save(path, value):
    code = f"import torch; torch.save({value}, {str(path)!r})"
    subprocess.run([pythons.torch_python(), "-c", code], check=True)


@pytest.mark.slow
@pytest.mark.torch
def test_each_of_torchs_ways_reads_the_pin_and_not_its_cache(with_torch, server, tmp_path):
    url = f"{server.url}/model.pth"
    save(server.folder / "model.pth", "{'w': 7}")
    write_tree(tmp_path / "torch/hub/checkpoints", {"model.pth": "somebody else's"})
    net = f"""
        import tempfile, torch
        from torch.utils import model_zoo
        from torchvision.models._api import load_state_dict_from_url as of_torchvision

        def weights():
            folder = tempfile.mkdtemp()
            torch.hub.download_url_to_file("{url}", folder + "/saved", progress=False)
            return [
                torch.hub.load_state_dict_from_url(url="{url}", map_location="cpu")["w"],
                model_zoo.load_url("{url}", folder + "/zoo")["w"],
                of_torchvision("{url}", file_name="other.pth")["w"],
                torch.hub.load(__file__[:-6] + "repo", "entry", source="local")["w"],
                *(torch.load(folder + name)["w"] for name in ("/saved", "/zoo/model.pth")),
            ]

        if __name__ == "__main__":
            print(weights())
            assert weights() == [7] * 6
        """
    hubconf = f"import torch\ndef entry():\n    return torch.hub.load_state_dict_from_url('{url}')"
    with_torch.write({"flow/net.py": net, "flow/repo/hubconf.py": hubconf})
    with_torch.append('[boxes.flow]\npath = "flow"\n[[boxes.flow.smoke]]\ncommand = ["net.py"]')
    with_torch("files", "add", url, "--box", "flow")
    home = {"TORCH_HOME": str(tmp_path / "torch")}
    code = "import torchvision, vendorbox; print(vendorbox.load('flow', 'net:weights')())"
    assert with_torch.python(code, **home) == str([7] * 6)
    assert with_torch("run", "--box", "flow", "net.py", **home).stdout == f"{[7] * 6}\n"
    with_torch("smoke", **home)
    assert server.requests == ["/model.pth"]
    assert [each.name for each in (tmp_path / "torch/hub/checkpoints").iterdir()] == ["model.pth"]

    (copy,) = with_torch.root.glob(".vendorbox/files/*/model.pth")
    late = f"import os, vendorbox; f = vendorbox.load('flow', 'net:weights'); os.remove({str(copy)!r}); f()"
    assert "has not been fetched" in with_torch("run", "python", "-c", late, status=1).stderr


@pytest.mark.slow
def test_an_isolated_box_is_served(lab, server):
    write_tree(server.folder, {"net.pth": "pinned"})
    lab.write({"flow/net.py": FETCH})
    lab("init")
    lab.append('[boxes.flow]\npath = "flow"\nisolation = "process"')
    lab("files", "add", f"{server.url}/net.pth", "--box", "flow")
    (server.folder / "net.pth").unlink()
    assert (
        lab.python(f"import vendorbox; print(vendorbox.load('flow', 'net:fetch')('{server.url}/net.pth'))") == "pinned"
    )


@pytest.mark.slow
@pytest.mark.torch
def test_a_check_that_is_refused_a_download_gives_the_command_that_pins_it(with_torch, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    net = """
        import torch

        class Net(torch.nn.Linear):
            def __init__(self):
                super().__init__(2, 2)
                self.load_state_dict(torch.hub.load_state_dict_from_url("https://example.invalid/a.pth?v=1&raw=1"))

        if __name__ == "__main__":
            Net()
        """
    with_torch.write({"flow/net.py": net})
    with_torch.append('[boxes.flow]\npath = "flow"\n[[boxes.flow.smoke]]\nname = "script"\ncommand = ["net.py"]')
    for name, more in (("model", ""), ("random", "random_weights = true")):
        with_torch.append(
            f'[[boxes.flow.smoke]]\nname = "{name}"\nmodel = "net:Net"\ninputs = [{{ shape = [4, 2] }}]\n{more}'
        )
    with_torch("sync")
    script, model, random = with_torch.json("smoke", status=1)["results"]
    assert script["hint"] == model["hint"]
    command = shlex.split(model["hint"].split("`")[1])
    assert command == ["vendorbox", "files", "add", "https://example.invalid/a.pth?v=1&raw=1", "--box", "flow"]
    assert "random weights" in str(random["warnings"])
    save(tmp_path / "a.pth", "torch.nn.Linear(2, 2).state_dict()")
    with_torch("files", "add", tmp_path / "a.pth", "--box", "flow", "--serves", command[3])
    assert [each["warnings"] for each in with_torch.json("smoke")["results"]] == [[], [], []]


@pytest.mark.slow
@pytest.mark.torch
def test_huggingface_hub_is_served_a_pinned_repo(with_torch, tmp_path):
    net = """
        from huggingface_hub import HfApi, hf_hub_download, snapshot_download, try_to_load_from_cache

        for path in (
            hf_hub_download("lab/net", "net.bin", subfolder="unet"),
            hf_hub_download(repo_id="lab/net", filename="unet/net.bin", local_dir="here"),
            snapshot_download("lab/net") + "/unet/net.bin",
            snapshot_download("lab/net", local_dir="there", allow_patterns="*.bin") + "/unet/net.bin",
            try_to_load_from_cache("lab/net", "unet/net.bin"),
        ):
            assert open(path).read() == "one"
        assert HfApi().list_repo_files("lab/net") == ["config.json", "unet/net.bin"]
        assert [each.path for each in HfApi().list_repo_tree("lab/net")] == ["unet", "config.json"]
        if hasattr(HfApi, "resolve_revision"):
            resolved = HfApi().resolve_revision("lab/net")
            assert open(hf_hub_download("lab/net", "unet/net.bin", revision=resolved)).read() == "one"
        assert open(hf_hub_download("lab/net", "unet/net.bin", revision="v2")).read() == "two"
        try:
            hf_hub_download("lab/net", "later.json")
        except FileNotFoundError:
            print("served")
        """
    with_torch.write({"flow/net.py": net})
    with_torch.append('[boxes.flow]\npath = "flow"\n[[boxes.flow.smoke]]\ncommand = ["net.py"]')
    with_torch("sync")
    with Host() as store, Hub(store) as hub:
        variables = hub.variables(tmp_path / "hf")
        (refused,) = with_torch.json("smoke", status=1, **variables | {"HF_ENDPOINT": "https://example.invalid"})[
            "results"
        ]
        assert "`vendorbox files add hf://lab/net/unet/net.bin --box flow`" in refused["hint"]
        hub.push("lab/net", {"config.json": b"{}", "unet/net.bin": b"one"})
        hub.push("lab/net", {"unet/net.bin": b"two"}, "v2")
        with_torch("files", "add", "hf://lab/net", "--box", "flow", **variables)
        with_torch("files", "add", "hf://lab/net@v2/unet/net.bin", "--box", "flow", **variables)
        hub.push("lab/net", {"later.json": b"{}", "unet/net.bin": b"moved on"})
        hub.requests.clear()
        assert with_torch("run", "--box", "flow", "net.py", **variables).stdout == "served\n"
        with_torch("smoke", **variables)
        assert not [each.route for each in hub.requests if "lab/net" in each.route]


@pytest.mark.slow
@pytest.mark.torch
def test_a_name_with_no_owner_never_gets_the_labs_model_of_that_name(with_torch, tmp_path):
    net = "from huggingface_hub import try_to_load_from_cache as find\nfile = find('gpt2', 'net.bin')\n"
    with_torch.write({"flow/net.py": net + "print(file and open(file).read())"})
    with_torch.append('[boxes.flow]\npath = "flow"')
    with Host() as store, Hub(store) as hub:
        variables = hub.variables(tmp_path / "hf")
        for owner, served in (("lab", "None"), ("openai-community", "openai-community")):
            hub.push(f"{owner}/gpt2", {"net.bin": owner.encode()})
            with_torch("files", "add", f"hf://{owner}/gpt2", "--to", f"weights/{owner}", **variables)
            assert with_torch("run", "--box", "flow", "net.py", **variables).stdout.strip() == served
