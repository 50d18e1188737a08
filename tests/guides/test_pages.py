"""What can be checked of every page without running it."""

import re

import pytest
import typer.main

from fleetward.cli import application
from tests.guides import pages


@pytest.fixture(scope="module")
def fleetward():
    return typer.main.get_command(application())


def fault_in(command, words, is_whole):
    while hasattr(command, "commands") and words and not words[0].startswith("-"):
        if words[0] not in command.commands:
            return None if words[0] == "…" else f"no command {words[0]}"
        command, words = command.commands[words[0]], words[1:]
    options = {name: each for each in command.params for name in each.opts + each.secondary_opts}
    given, remaining = [], iter(words)
    for word in remaining:
        name, equals, _ = word.partition("=")
        if not re.match(r"--?[a-z]", word):
            given.append(word)
        elif name not in (*options, "--help"):
            return f"no option {name}"
        elif (
            name in options
            and not (options[name].is_flag or equals)
            and next(remaining, None) is None
            and is_whole
        ):
            return f"{name} needs a value"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    if "…" in words or "--help" in words:
        return None
    if len(given) > len(arguments) and all(each.nargs == 1 for each in arguments):
        return "too many arguments"
    needed = [each.opts for each in command.params if each.required and each not in arguments]
    if is_whole and (
        len(given) < sum(each.required for each in arguments)
        or any(set(names).isdisjoint(words) for names in needed)
    ):
        return "too few arguments"
    return None


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ("fleetward devices add pump-1 --type pump > token", None),
        ("T=$(fleetward devices ad pump-1)", "no command ad"),
        ("fleetward devices add pump-1 \\\n      --kind pump", "no option --kind"),
        ("cd x && fleetward devices add", "too few arguments"),
        ("fleetward devices add 'a | b' c", "too many arguments"),
    ],
)
def test_the_check_finds_mistakes(fleetward, line, fault):
    assert [fault_in(fleetward, *each) for each in pages.commands(f"Text\n\n    {line}\n")] == [fault]


def test_every_command_that_is_shown_exists(fleetward):
    shown = [
        (pages.name_of(page), *each) for page in pages.PAGES for each in pages.commands(page.read_text())
    ]
    faults = [
        (page, words, fault)
        for page, words, is_whole in shown
        if (fault := fault_in(fleetward, words, is_whole))
    ]
    assert len(shown) > 200 and faults == []


def links(page):
    for link in re.findall(r"\]\(([^):]+)\)", pages.prose(page.read_text())):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def test_every_link_leads_to_its_file_and_heading():
    found = [(pages.name_of(page), *link) for page in pages.PAGES for link in links(page)]
    broken = [
        (page, file.name, anchor)
        for page, file, anchor in found
        if not file.exists() or (anchor and anchor not in pages.anchors(file))
    ]
    assert found and broken == []


def test_the_index_has_every_page():
    index = pages.ROOT / "docs/README.md"
    assert set(pages.ROOT.glob("docs/**/*.md")) - {file for file, _ in links(index)} == {index}
