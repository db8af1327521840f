import shlex

from tests.helpers.files import write_tree
from vendorbox.survey.weights.finding import find_weights

DRIVE = "https://drive.google.com"
REPO = {
    "README.md": f"""
        # Flow
        [Paper](https://example.org/flow.pdf) | [Demo](https://huggingface.co/spaces/lab/flow) | http://[broken
        ## Pretrained models
        Mind the [licence]({DRIVE}/file/d/terms/view).

        | Name | Link |
        |---|---|
        | Small | [here]({DRIVE}/file/d/small/view?usp=sharing&resourcekey=0-k) |
        | Large | <a href="https://example.org/large.pth.tar">here</a> |

        All checkpoints are in [one folder]({DRIVE}/drive/folders/all).
        Run `python demo.py --resume ./ckpt/large.pth.tar`.
        ## Data
        Get [this]({DRIVE}/open?id=frames) and https://example.org/frames.zip.
        """,
    "get.sh": """
        BASE="https://example.org/v2"
        wget -P ckpt ${BASE}/tiny.pt
        URL=https://www.dropbox.com/s/a/models.zip?dl=0
        wget $URL \\
            -O pretrained/models.zip
        wget https://example.org/$1.pth
        curl -L 'https://example.org/a;id&b.pth' -o ../../outside.pth
        """,
    "net.py": """
        ROOT = "https://example.org/zoo/"
        urls = {"a": ROOT + "a.pth", "b": f"{ROOT}b.pth", "c": f"{ROOT}{name}.pth", "again": "http://example.org/v2/tiny.pt"}
        text = AutoModel.from_pretrained("lab/text")
        local = AutoModel.from_pretrained("path/to")
        head = hf_hub_download(repo_id="lab/heads", filename="one.bin")
        """,
}


def test_it_lists_weights_with_their_places_and_nothing_else(tmp_path):
    found = find_weights(write_tree(tmp_path / "repo", REPO))
    assert [(each.url, each.to, each.unpack) for each in found] == [
        (f"{DRIVE}/file/d/small/view?usp=sharing&resourcekey=0-k", None, False),
        ("https://example.org/large.pth.tar", "ckpt/large.pth.tar", False),
        ("https://example.org/v2/tiny.pt", "ckpt/tiny.pt", False),
        ("https://www.dropbox.com/s/a/models.zip?dl=0", "pretrained", True),
        ("https://example.org/a;id&b.pth", None, False),
        ("https://example.org/zoo/a.pth", None, False),
        ("https://example.org/zoo/b.pth", None, False),
        ("hf://lab/text", None, False),
        ("hf://lab/heads/one.bin", None, False),
        (f"{DRIVE}/drive/folders/all", None, False),
    ]
    assert found[1].place == "README.md:10"
    assert "is a folder" in found[-1].command("b")
    assert shlex.split(found[3].command("b"))[3:] == [found[3].url, "--box", "b", "--to", "pretrained", "--unpack"]
    assert "'https://example.org/a;id&b.pth'" in found[4].command("b")
