"""The manual's pages, and the commands in them."""

import re
import shlex
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*/README.md")])
GUIDES = [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md"))]

_FENCED = re.compile(r"(?:^<!-- ([^\n]*) -->\n)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
_INDENTED = re.compile(r"(?<=\n\n)(?: {4}.*\n)+")
_COMMAND = re.compile(
    r"(?:^|\$\(|&& |; |\| |^[A-Z_]+=\S+ |exec \w+ )fleetward "
    r"""((?:'[^']*'|"[^"]*"|[^'"])*?)(?=$|\)| [&|<>#;]| 2>)"""
)
_NOTES = {
    "skipped": r"The tests do not run this, .*",
    "repeated": r"The tests repeat this until it shows the output below\.",
    "code": r"This exits with (\d)\.",
}


@dataclass
class Step:
    """A `sh` block. The `text` block after it holds lines that it prints, with `…` for anything."""

    script: str
    output: str = ""
    code: int = 0
    repeated: bool = False

    def missing_from(self, printed):
        printed = [" ".join(line.split()) for line in printed.splitlines()]

        def is_shown(line):
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("…")))
            return any(re.search(rf"(?<!\S){pattern}(?!\S)", each) for each in printed)

        return [line for line in self.output.splitlines() if not is_shown(line)]


def name_of(page):
    return str(page.relative_to(ROOT))


def steps(text):
    """A `yaml` block that starts with `# NAME` is a step too, which writes that file."""
    found, last = [], None
    for note, language, body in _FENCED.findall(text):
        said = {kind: match for kind, form in _NOTES.items() if (match := re.fullmatch(form, note))}
        assert said or not note, f"the tests do not understand the note {note!r}"
        if language == "sh":
            last = Step(body, code=int(said["code"][1]) if "code" in said else 0, repeated="repeated" in said)
            found += [last] * ("skipped" not in said)
        elif language == "text":
            last.output = body
        elif name := re.match(r"# (\S+\.yaml)\n", body):
            found.append(Step(f"cat > {name[1]} <<'END'\n{body}END\n"))
    return found


def prose(text):
    return _INDENTED.sub("", _FENCED.sub("", text))


def commands(text):
    """The words after `fleetward` of each command, and whether it is whole: one in a sentence need not be."""
    blocks = [body for _, language, body in _FENCED.findall(text) if language != "text"]
    blocks += _INDENTED.findall(_FENCED.sub("", text))
    lines = [(line, True) for block in blocks for line in block.replace("\\\n", " ").splitlines()]
    lines += [(span.replace("\\|", "|"), False) for span in re.findall(r"`([^`]+)`", prose(text))]
    for line, is_whole in lines:
        for words in _COMMAND.findall(" ".join(line.split())):
            yield shlex.split(words), is_whole


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", _FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
