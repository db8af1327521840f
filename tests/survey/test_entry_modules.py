from tests.helpers.files import write_tree
from vendorbox.survey.entry_modules import entry_modules


def test_libraries_are_imported_and_scripts_are_not(tmp_path):
    libraries = {
        "broken.py": "print 'old'",
        "core/__init__.py": "",
        "main.py": "def main(): pass\nif __name__ == '__main__':\n    main()",
        "models/resnet.py": "",
        "utils.py": "import os\ndef save():\n    os.makedirs('out')",
    }
    others = {
        "train.py": "",
        "options.py": "import argparse\nargs = argparse.ArgumentParser().parse_args()",
        "loop.py": "for batch in data:\n    loss.backward()",
        "models/convert.py": "import sys\npath = sys.argv[1]",
        "setup.py": "",
        "bench.py": "",
        "points.py": "import cv2\ncv2.namedWindow('points')",
        "tests/__init__.py": "",
        "my-script.py": "",
        "README": "",
    }
    write_tree(tmp_path, libraries | others)
    assert entry_modules([tmp_path]) == ["broken", "core", "models.resnet", "utils"]
