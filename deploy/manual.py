"""Writes manual pages and bash completion from what the programs' --help prints.

manual.py page PROGRAM SUPPLEMENT.md
manual.py completion PROGRAM
manual.py settings docs/configuration.md VERSION
"""

import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

PAGES = {"minirm": 1, "minirm.conf": 5, "minirmd": 8, "minirm-node": 8, "minirm-zkfc": 8}

# A term, then its meaning after two spaces or on the next line, with any deeper lines after that.
_ENTRY = re.compile(r"^  (\S.*?)(?:  +|\n +)(\S.*(?:\n   +.*)*)", re.MULTILINE)
# No option or path is hyphenated. The macros would undo these requests but for the two variables.
_RAGGED = ".nr HY 0\n.ds AD l\n.nh\n.ad l"


@dataclass
class Command:
    words: list[str]  # "minirm", "ha", "status"
    usages: list[str]
    paragraphs: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)
    children: list["Command"] = field(default_factory=list)

    @property
    def summary(self) -> str:
        return " ".join(self.paragraphs[0].split())

    def walk(self) -> Iterator["Command"]:
        yield self
        for child in self.children:
            yield from child.walk()


def ask(program: str, *words: str) -> str:
    return subprocess.check_output([program, *words], text=True)


def read_help(program: str, *words: str) -> Command:
    usage, *blocks = ask(program, *words, "--help").strip().split("\n\n")
    usages = [line.removeprefix("Usage:").strip() for line in usage.splitlines()]
    command = Command([Path(program).name, *words], usages)
    for block in blocks:
        entries = {term: " ".join(text.split()) for term, text in _ENTRY.findall(block)}
        if block.startswith("Commands:"):
            command.children = [read_help(program, *words, name) for name in entries]
        elif block.startswith("Options:"):
            command.options = entries
        elif not command.options:
            command.paragraphs.append(block)
    return command


def roff(text: str) -> str:
    """Of Markdown's inline marks, `code` becomes bold and a link becomes its text."""
    text = re.sub(r"\[([^]]*)\]\([^)]*\)", r"\1", text)
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", verbatim(text))
    return re.sub(r"(?<![\w\\-])\\-\\-[a-z](\w|\\-)*", r"\\fB\g<0>\\fR", text)


def verbatim(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("~", r"\(ti")
    return re.sub(r"^\.", r"\\&.", text.replace("'", r"\(aq"), flags=re.MULTILINE)


def synopsis(text: str) -> str:
    """What is typed as it stands is bold, and what stands for something is italic."""

    def dress(word: re.Match[str]) -> str:
        return f"\\f{'I' if word[0].isupper() else 'B'}{verbatim(word[0])}\\fR"

    return re.sub(r"[\w-]+", dress, text)


def sentence(text: str) -> str:
    return text[0].upper() + text[1:] + ("" if text.endswith(".") else ".")


def entry(term: str, meaning: str) -> str:
    return f".TP\n{term}\n{roff(sentence(meaning))}"


def table(block: str) -> Iterator[str]:
    """The first column is a term, the last its meaning, and any others are notes on it."""
    heading, _, *rows = (re.split(r" *\| *", line)[1:-1] for line in block.splitlines())
    for term, *notes, meaning in rows:
        yield entry(roff(f"`{term.strip('`')}`"), meaning)
        said = [f"{name}: {note}." for name, note in zip(heading[1:], notes, strict=False) if note]
        if said:
            yield ".br\n" + roff(" ".join(said).replace("Default: required", "Required"))


def markdown(text: str) -> Iterator[str]:
    """As much of it as the project's pages use."""
    for block in re.findall(r"^```.*?^```|^\S.*?(?=\n\n|\n?\Z)", text, re.MULTILINE | re.DOTALL):
        mark, _, title = block.partition(" ")
        if block.startswith("```"):
            yield from [".IP", ".EX", *map(verbatim, block.splitlines()[1:-1]), ".EE"]
        elif mark == "|":
            yield from table(block)
        elif mark == "1.":
            for number, item in enumerate(re.split(r"(?m)^\d\. ", block)[1:], 1):
                yield f".IP {number}. 3\n{roff(' '.join(item.split()))}"
        else:
            headings = {"#": ".SH DESCRIPTION", "##": f".SH {title.upper()}", "###": f".SS {title}"}
            yield headings.get(mark, f".PP\n{roff(block)}")


def page(name: str, version: str, summary: str, body: Iterable[str]) -> str:
    others = [f"\\fB{roff(other)}\\fR({PAGES[other]})" for other in PAGES if other != name]
    head = [f'.TH {name.upper()} {PAGES[name]} "" "minirm {version}" "minirm manual"', _RAGGED]
    head += [".SH NAME", f"{roff(name)} \\- {roff(summary[0].lower() + summary[1:])}"]
    tail = [
        ".SH SEE ALSO",
        ",\n".join(others),
        ".PP",
        "The full manual: /usr/share/doc/minirm/docs/",
    ]
    return "\n".join([*head, *body, *tail])


def explain(command: Command, explained: dict[tuple[str, str], str]) -> Iterator[str]:
    """An option is spelt out only under the first command that has it."""
    yield f'.SS "{synopsis(command.usages[0])}"'
    yield from (f".PP\n{roff(sentence(paragraph))}" for paragraph in command.paragraphs)
    name = " ".join(command.words[1:])
    by_owner = defaultdict(list)
    for option in command.options.items():
        by_owner[explained.setdefault(option, name)].append(option)
    yield from (entry(synopsis(term), meaning) for term, meaning in by_owner.pop(name, []))
    for owner, options in by_owner.items():
        if owner:
            flags = ", ".join(term.split()[0] for term, _ in options)
            yield f".PP\n{roff(f'As for `{owner}`: {flags}.')}"


def program_page(program: str, supplement: str) -> str:
    top, *commands = read_help(program).walk()
    body = [".SH SYNOPSIS", "\n.br\n".join(map(synopsis, top.usages)), ".SH DESCRIPTION"]
    body += [f".PP\n{roff(sentence(paragraph))}" for paragraph in top.paragraphs]
    body += [".SH OPTIONS", *(entry(synopsis(term), text) for term, text in top.options.items())]
    if commands:
        body += [".SH COMMANDS", ".PD 0"]
        body += [f".TP 12\n\\fB{roff(c.words[1])}\\fR\n{roff(c.summary)}" for c in top.children]
        body += [".PD"]
    explained = dict.fromkeys(top.options.items(), "")
    for command in commands:
        body += explain(command, explained)
    body += markdown(Path(supplement).read_text())
    return page(top.words[0], ask(program, "--version").split()[-1], top.summary, body)


def settings_page(document: str, version: str) -> str:
    """A test holds the document's table of settings to the program's own."""
    body = markdown(Path(document).read_text())
    return page("minirm.conf", version, "The configuration file of minirm", body)


_COMPLETION = """\
# bash completion for {name}, made from its --help.
{function}() {{
    local -A choices=(
{choices}
    )
    local command={name} word current=${{COMP_WORDS[COMP_CWORD]}}
    for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
        [[ $word == -- ]] && return
        [[ ${{choices[$command $word]+known}} ]] && command+=" $word"
    done
    for word in ${{choices[$command]}}; do
        [[ $word == "$current"* && ($word != -* || $current == -*) ]] && COMPREPLY+=("$word")
    done
    return 0
}}
complete -o default -F {function} {name}"""


def completion(program: str) -> str:
    top, rows = read_help(program), []
    for command in top.walk():
        words = [child.words[-1] for child in command.children]
        words += re.findall(r"--[\w-]+", " ".join(command.options))
        rows.append(f"        ['{' '.join(command.words)}']='{' '.join(words)}'")
    name = top.words[0]
    return _COMPLETION.format(
        name=name, function="_" + name.replace("-", "_"), choices="\n".join(rows)
    )


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["page", program, supplement]:
            print(program_page(program, supplement))
        case ["completion", program]:
            print(completion(program))
        case ["settings", document, version]:
            print(settings_page(document, version))
        case _:
            sys.exit(__doc__)
