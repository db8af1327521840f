import pytest

from vendorbox.runtime.privacy import is_secret_file
from vendorbox.runtime.redaction import Redactor, hide_secrets

VALUE = "s3cr3t/va+lue"


@pytest.mark.parametrize(
    "name", ["HF_TOKEN", "WANDB_API_KEY", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD", "github_pat", "SENTRY_DSN", "DB_PWD"]
)
def test_the_value_of_a_secret_variable_gives_way_to_its_name(name, monkeypatch):
    monkeypatch.setenv(name, VALUE)
    assert hide_secrets(f"a {VALUE} b ?k=s3cr3t%2Fva%2Blue") == f"a [{name}] b ?k=[{name}]"


@pytest.mark.parametrize("name", ["TOKENIZERS_PARALLELISM", "MAX_TOKENS", "KEYBOARD", "OLDPWD", "GIT_AUTHOR_NAME"])
def test_other_values_stay(name, monkeypatch):
    monkeypatch.setenv(name, VALUE)
    assert hide_secrets(VALUE) == VALUE


def test_a_switch_or_the_path_of_a_key_is_no_secret(monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    monkeypatch.setenv("SSH_AUTH_SOCK", str(tmp_path))
    assert hide_secrets(f"line 1 of {tmp_path}") == f"line 1 of {tmp_path}"


def test_the_password_in_any_variables_url_is_one(monkeypatch):
    monkeypatch.setenv("SOME_INDEX", "https://me:hunter22@example.org/simple")
    assert hide_secrets("me said hunter22") == "me said [SOME_INDEX]"


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (".env", "A=1", True),
        ("prod.env", "A=1", True),
        ("id_ed25519", "", True),
        ("settings.py", "KEY = 'hf_" + "a1" * 17 + "'", True),
        ("settings.py", f"KEY = '{VALUE}'", True),
        ("db.py", "URL = 'postgres://me:hunter22@example.org/db'", True),
        ("README.md", "https://user:password@example.org, https://me:${TOKEN}@example.org, http://a:8080/b@c", False),
        ("env.sh", "export WANDB_API_KEY=" + "0a" * 20, True),
        ("train.py", f"wandb.login(key='{'0a' * 20}')", True),
        ("train.py", f"os.environ['COMET_API_KEY'] = '{'0a' * 12}'", True),
        ("train.py", f"api_key = get_the_key_for_service_2()\npad_token = '<pad>'\nsha256 = '{'0a' * 32}'", False),
        (".env.example", "A=", False),
        ("env.py", "import os", False),
        ("tokenizer.py", "token = 1", False),
    ],
)
def test_secret_files(name, text, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_TOKEN", VALUE)
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # which quotes the text
    (tmp_path / name).write_text(text)
    assert is_secret_file(str(tmp_path / name)) is expected


def test_a_secret_of_several_lines_goes_whole_from_a_message_and_by_line_from_a_log(monkeypatch):
    monkeypatch.setenv("DEPLOY_KEY", "first-line\nsecond-line")
    assert hide_secrets("a first-line\nsecond-line b") == "a [DEPLOY_KEY] b"
    assert Redactor().text("a first-line\nsecond-line b") == "a [DEPLOY_KEY]\n[DEPLOY_KEY] b"
