"""The manual's examples run and print what they show, and its links lead somewhere."""

import ast
import re

import pytest

from manual import PAGES, ROOT, Reader, blocks, prose, script
from scull import environment

# Each of these trains several times, or needs the classic runtime.
SLOW = {
    "checkpoints.md",
    "classic.md",
    "from-layer.md",
    "gradients.md",
    "layers.md",
    "python.md",
    "daily.md",
}
EXAMPLES = [
    pytest.param(page, id=page.name, marks=[pytest.mark.sweep] * (page.name in SLOW))
    for page in PAGES
    if script(page)
]


@pytest.mark.parametrize("page", EXAMPLES)
def test_the_examples_print_what_they_show(scull, request, tmp_path, page):
    trains = re.search(r"scull (run|predict)|^python ", script(page), re.MULTILINE)
    python = request.getfixturevalue("paddle_python") if trains else "python3"
    remedy = f"run python3 launcher/tests/manual.py {page.relative_to(ROOT)}"
    assert Reader(tmp_path, python).follow(page) == page.read_text("utf-8"), remedy


@pytest.mark.parametrize(
    ("page", "release"),
    [
        ("docs/tutorial.md", "newest"),
        pytest.param("docs/tutorial.md", "3.0.0", marks=pytest.mark.sweep),
        pytest.param("docs/from-layer.md", "newest", marks=pytest.mark.sweep),
        pytest.param("docs/python.md", "newest", marks=pytest.mark.sweep),
        ("testdata/released/tutorial.md", "2.6.2"),
        pytest.param("testdata/released/tutorial.md", "3.0.0", marks=pytest.mark.sweep),
    ],
)
def test_a_page_holds_on_another_paddle(scull, paddle_python, request, tmp_path, page, release):
    is_newest = release == "newest"
    python = (
        request.getfixturevalue("newest_python")
        if is_newest
        else environment.paddle_python(release)
    )
    reader = Reader(tmp_path, python)
    if "released" in page and release == "3.0.0":
        # As the release asked of Paddle 3, whose loader otherwise expects PIR.
        reader.variables["FLAGS_enable_pir_api"] = "0"
    assert reader.follow(ROOT / page) == (ROOT / page).read_text("utf-8")


def follow(folder, text):
    page = folder / "page.md"
    page.write_text(text)
    return Reader(folder, "python3").follow(page)


def test_a_stale_output_is_refreshed(tmp_path):
    page = "```sh\necho 2 rows, loss 0.4047\n```\n```text\n{} rows, loss 0.4047\n```\n"
    assert follow(tmp_path, page.format(3)) == page.format(2)


def test_figures_may_vary(tmp_path):
    page = "```sh\necho 0.4047 7.45e-09\n```\n```text\n0.3928 0.00e+00\n```\n"
    assert follow(tmp_path, page) == page


@pytest.mark.parametrize("page", ["```sh\nfalse\n```", "```text\nho\n```"])
def test_a_page_that_cannot_be_followed_fails(tmp_path, page):
    with pytest.raises(AssertionError):
        follow(tmp_path, page)


def test_every_python_block_parses():
    for page in PAGES:
        for block in blocks(page):
            if block.language == "python":
                ast.parse(block.text, page.name)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    for link in re.findall(r"\]\((?!https?:)([^)]*)\)", re.sub(r"`.*?`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{page.name}: {link}"


def test_every_link_resolves():
    assert [link for page in PAGES for link in broken_links(page)] == []


def test_a_broken_link_is_found(tmp_path):
    page = tmp_path / "a.md"
    page.write_text("# Paddle's own\n[1](#paddles-own) [2](a.md#paddle) [3](b.md) [4](a.md)\n")
    assert list(broken_links(page)) == ["a.md: a.md#paddle", "a.md: b.md"]


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\]\(([^)#]+\.md)\)", prose(ROOT / "README.md")))
    assert {str(page.relative_to(ROOT)) for page in PAGES} - listed == {"README.md"}


def test_every_page_that_a_source_names_exists():
    patterns = ("*/src/main/java/**/*.java", "launcher/scull/**/*.py", "scripts/*.py", "scull")
    sources = "".join(file.read_text("utf-8") for each in patterns for file in ROOT.glob(each))
    named = set(re.findall(r"[\w-]+\.md\b", sources))
    assert named
    assert named <= {page.name for page in PAGES}
