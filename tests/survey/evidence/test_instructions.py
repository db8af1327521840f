import pytest

from tests.helpers.files import write_tree
from vendorbox.survey.evidence.instructions import find_commands, find_snippets
from vendorbox.survey.repo_files import list_repo_files


def repo(tmp_path, readme):
    write_tree(
        tmp_path, {"README.md": readme, "train.py": "", "cnn/fit.py": "", "s/go.sh": "N=2\npython train.py -n $N"}
    )
    return list_repo_files(tmp_path)


@pytest.mark.parametrize(
    ("readme", "expected"),
    [
        ("Run `python3 -u train.py --arch small`, and it's done.", (".", "train.py", "--arch", "small")),
        ("python train.py --data <your data> \\\n  --lr 1 [--amp] --out $DIR  # slow", (".", "train.py", "--lr", "1")),
        ('FLAGS="--a 1 --b"\ntorchrun --nproc 8 train.py $FLAGS > log', (".", "train.py", "--a", "1", "--b")),
        ("python -m torch.distributed.launch -n 2 train.py data=DATA_DIR x=1", (".", "train.py", "x=1")),
        ("python train.py --wandb_key 0a1b2c3d4e5f --token_dim 64", (".", "train.py", "--token_dim", "64")),
        ("cd cnn && python fit.py --cutout", ("cnn", "cnn/fit.py", "--cutout")),
        ("python -m cnn.fit", (".", "cnn/fit.py")),
        ("python gone.py, or bash ./s/go.sh", (".", "train.py", "-n", "2")),
    ],
)
def test_the_first_command(tmp_path, readme, expected):
    first = find_commands(repo(tmp_path, readme))[0]
    assert (first.folder, first.script, *first.argv) == expected


def test_snippets_are_python_that_imports(tmp_path):
    readme = (
        "```bash\nimport x\n```\n```\npip install it\n```\n```python\n>>> import a\n>>> a.f()\n3\n```\n\n    import b\n"
    )
    lines = [
        [line for line in each.code.splitlines() if line[:1] not in "#"]
        for each in find_snippets(repo(tmp_path, readme))
    ]
    assert lines == [["import a", "a.f()"], ["import b"]]
