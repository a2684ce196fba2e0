"""Writes manual pages and bash completion from what the programs' --help prints.

manual.py page PROGRAM SECTION
manual.py completion PROGRAM
manual.py settings docs/configuration.md VERSION
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

PAGES = {"minirm": 1, "minirm.conf": 5, "minirmd": 8, "minirm-node": 8, "minirm-zkfc": 8}

# A term, then its meaning after two spaces or on the next line, with any deeper lines after that.
_ENTRY = re.compile(r"^  (\S.*?)(?:  +|\n +)(\S.*(?:\n   +.*)*)", re.MULTILINE)


@dataclass
class Command:
    words: list[str]  # "minirm", "ha", "status"
    usages: list[str]
    paragraphs: list[str] = field(default_factory=list)
    options: dict[str, str] = field(default_factory=dict)
    children: list["Command"] = field(default_factory=list)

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
    text = text.replace("\\", r"\e").replace("-", r"\-")
    text = re.sub(r"`([^`]*)`", r"\\fB\1\\fR", text)
    return re.sub(r"^([.'])", r"\\&\1", text, flags=re.MULTILINE)


def page(name: str, section: int, version: str, summary: str, body: list[str]) -> str:
    others = [
        f"\\fB{roff(other)}\\fR({number})" for other, number in PAGES.items() if other != name
    ]
    head = [f'.TH {name.upper()} {section} "" "minirm {version}"', ".SH NAME"]
    tail = [".SH SEE ALSO", ",\n".join(others), ".PP", "The manual, in /usr/share/doc/minirm."]
    return "\n".join([*head, f"{roff(name)} \\- {roff(summary)}", *body, *tail])


def described(terms: dict[str, str]) -> list[str]:
    return [f".TP\n\\fB{roff(term)}\\fR\n{roff(text)}" for term, text in terms.items()]


def prose(paragraphs: list[str]) -> list[str]:
    return [f".PP\n{roff(paragraph)}" for paragraph in paragraphs]


def program_page(program: str, section: str) -> str:
    top, *commands = read_help(program).walk()
    body = [".SH SYNOPSIS", "\n.br\n".join(map(roff, top.usages))]
    body += [".SH DESCRIPTION", *prose(top.paragraphs), ".SH OPTIONS", *described(top.options)]
    body += [".SH COMMANDS"] if commands else []
    for command in commands:
        own = {term: text for term, text in command.options.items() if term not in top.options}
        body += [f'.SS "{roff(command.usages[0])}"', *prose(command.paragraphs), *described(own)]
    version = ask(program, "--version").split()[-1]
    return page(top.words[0], int(section), version, " ".join(top.paragraphs[0].split()), body)


def settings_page(document: str, version: str) -> str:
    """From the document's tables, which a test holds to the program's own."""
    body = [".SH DESCRIPTION", "One INI file serves every program of minirm."]
    for section in Path(document).read_text().split("\n## ")[1:]:
        rows = [line.split("|")[1:-1] for line in section.splitlines() if line.startswith("|")]
        if rows:
            body.append(f".SH {section.splitlines()[0].upper()}")
            heading, _, *entries = ([cell.strip() for cell in row] for row in rows)
            for term, *facts, meaning in entries:
                notes = [
                    f" {name}: {fact}."
                    for name, fact in zip(heading[1:], facts, strict=False)
                    if fact
                ]
                body += described({term.strip("`"): meaning + "".join(notes)})
    return page("minirm.conf", 5, version, "minirm's configuration file", body)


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
        case ["page", program, section]:
            print(program_page(program, section))
        case ["completion", program]:
            print(completion(program))
        case ["settings", document, version]:
            print(settings_page(document, version))
        case _:
            sys.exit(__doc__)
