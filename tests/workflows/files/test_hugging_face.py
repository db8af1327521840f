import json
import tomllib

import pytest

from tests.helpers.hosts import Host, Hub

FILES = {"config.json": b"{}", "unet/net.bin": b"one", "unet/more/a b.txt": b"", ".gitattributes": b"*.bin filter=lfs"}


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Host() as store, Hub(store) as served:
        for name, value in served.variables(tmp_path / "hf").items():
            monkeypatch.setenv(name, value)
        yield served


def pins(lab):
    return tomllib.loads(lab.read("vendorbox.toml"))["files"]


def test_a_gated_file_takes_the_users_token_which_goes_nowhere_else(plain, hub, tmp_path):
    commit = hub.push("lab/net", FILES)
    hub.locked["lab/net"] = "gated"
    assert f"accept its terms at {hub.url}/lab/net, and set HF_TOKEN" in plain.refuses("files", "add", "hf://lab/net")
    done = plain("files", "add", "hf://lab/net/unet/net.bin", "-v", HF_TOKEN=hub.TOKEN)
    assert pins(plain)["net"]["url"] == f"hf://lab/net@{commit}/unet/net.bin"
    assert plain.read("weights/net.bin") == "one"
    assert {request.headers["Authorization"] for request in hub.store.requests} == {None}
    written = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and "conda" not in path.parts]
    assert not any(hub.TOKEN.encode() in data for data in (*written, done.stdout.encode(), done.stderr.encode()))


@pytest.mark.slow
def test_revisions_folders_links_and_data_sets_stay_as_they_were_pinned(plain, hub, tmp_path):
    first = hub.push("lab/net", FILES)
    tagged = hub.push("lab/net", {**FILES, "unet/net.bin": b"tagged"}, "v1")
    hub.push("datasets/lab/net", {"stats.npz": b"stats"})
    plain("files", "add", "hf://lab/net", "--to", "whole")
    plain("files", "add", f"{hub.url}/lab/net/tree/v1/unet")
    plain("files", "add", "https://huggingface.co/datasets/lab/net/blob/main/stats.npz")
    assert (pins(plain)["net"]["url"], "rev" in pins(plain)["net"]) == (f"hf://lab/net@{first}", False)
    assert (pins(plain)["unet"]["url"], pins(plain)["unet"]["rev"]) == (f"hf://lab/net@{tagged}/unet", "v1")
    plain.commit()
    hub.push("lab/net", {"unet/net.bin": b"moved on"})
    colleague = plain.clone(tmp_path / "colleague")
    colleague("sync", VENDORBOX_CACHE_DIR=str(tmp_path / "another cache"))
    names = ("whole/unet/net.bin", "whole/unet/more/a b.txt", "weights/unet/net.bin", "weights/stats.npz")
    assert list(map(colleague.read, names)) == ["one", "", "tagged", "stats"]
    assert not (colleague.root / "whole/.gitattributes").exists()
    plain("files", "add", "hf://lab/net", "--to", "whole")
    assert (plain.read(names[0]), (plain.root / "whole/config.json").is_symlink()) == ("moved on", False)


@pytest.mark.slow
def test_each_refusal_of_the_hubs_has_its_own_hint(plain, hub):
    hub.push("lab/net", FILES)
    hub.push("lab/secret", FILES)
    hub.locked["lab/secret"] = "private"
    plain("init")
    for address, variables, said in (
        ("lab/secret", {}, "If it is private, set HF_TOKEN"),
        ("lab/gone", {"HF_TOKEN": hub.TOKEN}, "your token must be allowed"),
        ("lab/net", {"HF_TOKEN": "hf_expired"}, "does not accept your token"),
        ("lab/net@v9", {}, "has no revision `v9`"),
        ("lab/net/unet/net.pth", {}, "did you mean `unet/net.bin`"),
        ("lab/net", {"HF_HUB_OFFLINE": "1"}, "HF_HUB_OFFLINE is set"),
    ):
        assert said in plain.refuses("files", "add", f"hf://{address}", **variables)
    answer, faults = hub.answer, [(503, {}, b"")]
    hub.answer = lambda request: faults.pop() if faults and "/api/models" in request.route else answer(request)
    assert "trying again" in plain("files", "add", "hf://lab/net/config.json", VENDORBOX_HTTP_RETRIES="1").stderr


@pytest.mark.slow
@pytest.mark.index
@pytest.mark.torch
def test_a_real_model_is_pinned_and_then_loads_in_a_check(with_torch, tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
    code = "import timm\nmodel = timm.create_model('hf-hub:timm/resnet18.a1_in1k', pretrained=True)"
    with_torch.write({"flow/net.py": code})
    with_torch.append('[boxes.flow]\npath = "flow"\n[[boxes.flow.smoke]]\nimport = ["net"]')
    with_torch(
        "files",
        "add",
        "hf://timm/resnet18.a1_in1k",
        "--box",
        "flow",
        "--to",
        "resnet",
        "--only",
        "*.json",
        "--only",
        "*.safetensors",
    )
    (listed,) = with_torch.json("files")["files"]
    assert listed["members"] == ["config.json", "model.safetensors"]
    assert len(listed["url"].partition("@")[2]) == 40
    with open(f"{listed['path']}/config.json") as config:
        assert json.load(config)["architecture"] == "resnet18"
    (result,) = with_torch.json("smoke")["results"]
    assert (result["status"], result["warnings"]) == ("passed", [])
