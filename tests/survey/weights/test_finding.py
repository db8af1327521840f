import shlex

import pytest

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


@pytest.mark.parametrize(
    ("said", "to"),
    [
        ('--weights "SOME_WHERE/net.pth"', None),
        ("--weights runs/RUN_NAME/net.pth", None),
        ("--weights runs/your_run/net.pth", None),
        ("--weights <the folder/net.pth>", None),
        ("--weights $HOME/net.pth", None),
        ("wget https://example.org/net.pth -O path/to/net.pth", None),
        ("wget https://example.org/net.pth -P FOLDER", None),
        ("--weights ZOO/net.pth", "ZOO/net.pth"),
        ("--weights weights/KITTI/net.pth", "weights/KITTI/net.pth"),
        ("--weights pathology/net.pth", "pathology/net.pth"),
    ],
)
def test_a_placeholder_is_no_place_for_weights(tmp_path, said, to):
    files = {"README.md": f"Get https://example.org/net.pth\n\n    {said}\n", "ZOO/list.txt": ""}
    assert [each.to for each in find_weights(write_tree(tmp_path, files))] == [to]


def test_inspect_names_the_box_whose_folder_it_is_given(lab):
    readme = "Get https://example.org/net.pth"
    lab.write({"vendorbox.toml": '[boxes.flow]\npath = "a"\n', "a/README.md": readme, "b/README.md": readme})
    commands = [lab.json("inspect", folder)["weights"][0]["command"] for folder in ("a", "b")]
    assert [each.rpartition(" ")[2] for each in commands] == ["flow", "BOX"]
