"""The tutorial and the README's examples run, and print what they show."""

import pytest

from manual import Reader, blocks, commands, without_figures


@pytest.fixture
def reader(scull, paddle_python, root, tmp_path):
    return Reader(tmp_path, root, paddle_python)


def test_the_tutorial(reader, root):
    assert reader.follow(root / "docs/tutorial.md") == 2


def test_the_readmes_examples(reader, root):
    page = root / "README.md"
    printed = without_figures("".join(map(reader.type, commands(page, "./scull ")))).splitlines()
    shown = [without_figures(block.text).splitlines() for block in blocks(page)]
    outputs = [lines for lines in shown if set(lines) & set(filter(None, printed))]
    assert outputs
    assert [line for lines in outputs for line in lines if line not in printed] == []


@pytest.mark.parametrize("block", ["```sh\nfalse\n```", "```text\nho\n```", "```python\n1\n```"])
def test_a_page_that_is_wrong_fails(root, tmp_path, block):
    page = tmp_path / "page.md"
    page.write_text(f"```sh\necho hi\n```\n{block}\n")
    with pytest.raises(AssertionError):
        Reader(tmp_path, root, "python3").follow(page)
