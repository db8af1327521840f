import pytest

from vendorbox.support.urls import without_credentials


@pytest.mark.parametrize(
    ("text", "bare"),
    [
        ("https://me:secret@example.org/a.git", "https://example.org/a.git"),
        ("https://token@example.org/a.git", "https://example.org/a.git"),
        ("https://me@example.org:se@cret@example.org/a", "https://example.org/a"),
        ("ssh://git:secret@example.org/a", "ssh://git@example.org/a"),
        ("git@example.org:a/b.git", "git@example.org:a/b.git"),
        ("a @ git+https://t@example.org/a@v1", "a @ git+https://example.org/a@v1"),
        ("https://example.org/a.zip?private_token=x&ref=main", "https://example.org/a.zip?ref=main"),
        ("failed: 'https://example.org/a.zip?token=x' (404)", "failed: 'https://example.org/a.zip' (404)"),
        ("https://example.org/a.zip?download=1", "https://example.org/a.zip?download=1"),
        ("https://example.org/a.zip?jwt=x&dl=1&t=y#subdirectory=a", "https://example.org/a.zip?dl=1#subdirectory=a"),
        ("https://example.org/a.zip?abcdef", "https://example.org/a.zip"),
        ("https://example.org/a.zip?ref=main;s=x", "https://example.org/a.zip"),
        ("https://example.org/a?file=https%3A%2F%2Fexample.org%2Fb%3Fs%3Dx", "https://example.org/a"),
        (
            "https://example.org/uc?export=download&id=1aB&new=true",
            "https://example.org/uc?export=download&id=1aB&new=true",
        ),
        ("is it https://example.org/a? Or b?", "is it https://example.org/a? Or b?"),
    ],
)
def test_without_credentials(text, bare):
    assert without_credentials(text) == bare
