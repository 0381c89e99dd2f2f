import re
import runpy
from pathlib import Path

import click

from proofplay_dagster.cli.main import main as proofplay

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCED = re.compile(r"^```.*?^```", re.DOTALL | re.MULTILINE)


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each relative link, as its file and its anchor."""
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_relative_link_leads_to_a_file_and_its_heading():
    broken = [
        f"{page.name}: {target}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    readme, *others = PAGES
    assert {page.resolve() for page in others} - {target for target, _ in links(readme)} == set()


def test_every_page_that_the_source_names_exists():
    named = {
        name.decode()
        for folder in ("proofplay_dagster", "player_agent", "benchmarks", "deploy")
        for file in (ROOT / folder).rglob("*")
        if file.is_file() and "__pycache__" not in file.parts
        for name in re.findall(rb"\bdocs/[\w/-]+\.md", file.read_bytes())
    }
    assert "docs/players/protocol.md" in named
    assert {name for name in named if not (ROOT / name).exists()} == set()


def unknown_words(command_line):
    """The subcommand or the options that `proofplay` would refuse."""
    command, words = proofplay, command_line.split()
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name = words.pop(0)
        if (command := command.get_command(click.Context(command), name)) is None:
            return [name]
    options = {"--help", *(name for param in command.params for name in param.opts + param.secondary_opts)}
    return [word for word in words if word.startswith("--") and word not in options]


def test_every_command_that_a_page_shows_has_those_options():
    shown = re.compile(r"(?:^ *|\$ |`)proofplay ([a-z][^`|>#\n]*)", re.MULTILINE)
    unknown = {line: unknown_words(line) for page in PAGES for line in shown.findall(page.read_text("utf-8"))}
    assert "invoice close 2026-10" in unknown
    assert {line: words for line, words in unknown.items() if words} == {}


def test_the_generated_reference_is_current(warehouse):
    pages = runpy.run_path(str(ROOT / "docs" / "reference" / "generate.py"))["pages"](warehouse)
    stale = [path.name for path, text in pages.items() if path.read_text(encoding="utf-8") != text]
    assert stale == [], "Run `make docs`."
