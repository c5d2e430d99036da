"""Writes docs/diagnostics.md from the diagnostics in the Java, Python and shell sources.

Usage: python3 scripts/diagnostics.py
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PAGE = Path("docs/diagnostics.md")
BLANK = "…"

INTRODUCTION = f"""\
# Diagnostics

A diagnostic is a message about a problem. It has a level, a code, often a place, and a remedy:

```
error[code]: what is wrong
  at where
  help: what to do
```

This page lists every code under its level: [errors](#errors), [warnings](#warnings) and
[notices](#notices). A code with several causes has a row for each. `{BLANK}` stands for a part that
the message fills in.

`python3 scripts/diagnostics.py` writes this page from the sources, so do not edit it by hand.
"""

SECTIONS = {
    "error": "An error ends the command, with [exit code](command-line.md#exit-codes) 1 or 2.",
    "warning": "A warning lets the command go on. `--strict` makes `approximate` an error.",
    "notice": "A notice tells you what Scull does or assumes. Nothing is wrong.",
}

_REWRITE = "transpile the model again, or undo the edit or the custom pass that changed the job"

# The meaning and remedy of codes whose templates are little more than blanks. An empty
# text leaves the template in place.
NOTES: dict[str, tuple[str, str]] = {
    "approximate": (
        "the job updates the named parameters differently from the program, in the way stated",
        "follow the way out that the message gives, or accept the difference",
    ),
    "unsaved-state": (
        "the servers saved the weights of rows under the embedx threshold, but not their state",
        "lower the table's threshold, or accept that those rows' optimizer state starts afresh",
    ),
    "unsupported": (
        "the job cannot train the named parameters, for the reason stated",
        "follow the way out that the message gives",
    ),
    "bad-block": (
        "a block's number, parent or forward block, or an op's reference to a block, is impossible",
        "",
    ),
    "build-endpoint-map": ("the numbers of variables and of endpoints do not fit", ""),
    "check-attribute": ("an op that communicates has a missing or wrong attribute", _REWRITE),
    "check-deadlock": ("roles would wait for each other for ever", _REWRITE),
    "check-different": ("the job computes a value in another way than its input", _REWRITE),
    "check-gradient": ("a gradient does not reach its update exactly once", _REWRITE),
    "check-message": ("the sender and the receiver of a message disagree", _REWRITE),
    "check-table": ("a table is missing, or is not as its users assume", _REWRITE),
    "check-value": ("an op reads a value that is not there, or overwrites a feed", _REWRITE),
    "communicator-flag-unknown": ("", "correct the name, or unset it; job-yaml.md lists the flags"),
    "config-choice": (
        "a setting of job.yaml is none of its choices",
        "write one of the choices that the message lists",
    ),
    "config-key": ("", "correct the key; job-yaml.md lists them"),
    "config-schedule": (
        "a schedule in job.yaml is incomplete or contradicts itself",
        "correct it as the message says",
    ),
    "config-value": (
        "a setting of job.yaml has the wrong type, or is out of range",
        "write the kind of value that the message names",
    ),
    "dense-embedding": (
        "",
        "do as the message says to move it to the servers, or accept the traffic",
    ),
    "feed-unsupported": ("", "give the feed a type and shape that data.md allows"),
    "internal": ("a bug in Scull", "report it, with what --debug prints"),
    "interrupted": ("", "run the command again"),
    "launcher": ("an unexpected failure in the launcher", ""),
    "load-partial": ("", "add the files, if these variables should be loaded too"),
    "load-state": ("", "use the rule and accessor of the saved job to keep the state"),
    "lost-output": ("", "free some space, or let the reader take all the output"),
    "not-a-model": ("the path is no folder with a main and a startup program", ""),
    "out-of-memory": ("Java ran out of memory", "allow it more, as with SCULL_JAVA_OPTS=-Xmx8g"),
    "over-limit": ("a file, program or job is beyond one of the limits in limits.md", ""),
    "out-of-stack": ("Java ran out of stack", "allow it more, as with SCULL_JAVA_OPTS=-Xss64m"),
    "role-died": (
        "a process of the job failed or was killed",
        "read the log that the message names",
    ),
    "schedule-rate": ("", "name each rate variable under schedules, or remove the schedule"),
    "text-syntax": ("", "correct that line; text-form.md has the grammar"),
    "unknown-table": ("", "name an embedding's weight; scull inspect lists them"),
    "unknown-variable": ("", "correct the name; the message suggests the nearest"),
    "unreadable-config": ("", "check the file's path, permissions and encoding"),
    "usage": ("the command line is wrong", "see the command's --help"),
    "worker-option": ("", "correct the name; job-yaml.md says what each option takes"),
    "worker-skips-nothing": ("", "correct the entry, or remove it"),
}

_STRING = r'"(?:[^"\\]|\\.)*"'
_CODE = re.compile(r"[a-z][a-z0-9-]*")
_LEVELS = {
    "ScullError": "error",
    "UsageError": "error",
    "Refusal": "error",
    "NeedsRewriting": "error",
    "RoleDiedError": "error",
    "NoSamplesError": "error",
    "warn": "warning",
    "notice": "notice",
}
_PRINTED = re.compile(r"(error|warning|notice)\[([a-z0-9-]+)\]: (.*?)(?:\n\s*help: (.*))?", re.S)


class Entry(NamedTuple):
    code: str
    level: str
    message: str
    remedy: str


def java_entries(source: str, name: str) -> Iterator[Entry]:
    for call in re.finditer(r"DiagnosticType\s*\.(error|warning|notice)\(", source):
        code, message, remedy = _java_arguments(source[call.end() :])
        if not _CODE.fullmatch(code):
            raise SystemExit(f"{name}: the code of a diagnostic must be a plain string")
        yield Entry(code, call[1], message, remedy)


def _java_arguments(rest: str) -> list[str]:
    arguments, depth = [""], 0
    for match in re.finditer(rf"{_STRING}|//.*|[(),]|\w+", rest):
        token = match[0]
        if token == ")" and depth == 0:
            break
        if token in "()":
            depth += 1 if token == "(" else -1
        elif depth or token.startswith("//"):
            continue
        elif token == ",":
            arguments.append("")
        else:
            arguments[-1] += ast.literal_eval(token) if token[0] == '"' else BLANK
    blanks = re.compile(r"%(\d+\$)?[-,+ 0-9.]*[a-zA-Z%]")
    return [blanks.sub(lambda m: "%" if m[0] == "%%" else BLANK, text) for text in arguments]


class _Launcher:
    """Follows a diagnostic's arguments through variables, and through a function's callers."""

    def __init__(self, sources: dict[str, str]) -> None:
        self._modules = {name: ast.parse(source) for name, source in sources.items()}
        self._calls: dict[str, list[tuple[ast.Call, ast.Module]]] = {}
        self._owners: dict[ast.AST, ast.FunctionDef] = {}
        for module in self._modules.values():
            for node in ast.walk(module):
                if isinstance(node, ast.Call):
                    self._calls.setdefault(_callee(node), []).append((node, module))
                elif isinstance(node, ast.FunctionDef):
                    self._owners.update((inner, node) for inner in ast.walk(node))

    def entries(self) -> Iterator[Entry]:
        for callee, level in _LEVELS.items():
            for call, module in self._calls.get(callee, []):
                given = _bind(call, ["code", "message", "help"])
                for known in self._contexts(call, module):
                    columns = [
                        self._texts(given.get(key, ast.Constant("")), module, known)
                        for key in ("code", "message", "help")
                    ]
                    # A code that is no literal is another process's, passed on.
                    for code in filter(_CODE.fullmatch, columns[0]):
                        for message, remedy in _paired(*columns[1:]):
                            yield Entry(code, level, message, remedy)
        for call, module in self._calls.get("Diagnostic", []):
            texts = [self._texts(argument, module, {})[0] for argument in call.args]
            if len(texts) == len(Entry._fields) and _CODE.fullmatch(texts[1]):
                yield Entry(texts[1], texts[0], *texts[2:])
        for module in self._modules.values():
            inner = {p for n in ast.walk(module) if isinstance(n, ast.JoinedStr) for p in n.values}
            for node in ast.walk(module):
                if isinstance(node, (ast.JoinedStr, ast.Constant)) and node not in inner:
                    yield from _printed(self._texts(node, module, {})[0])

    def _contexts(self, call: ast.Call, module: ast.Module) -> list[dict[str, list[str]]]:
        """For each caller of the function around this call, the texts of its arguments."""
        owner = self._owners.get(call)
        if owner is None:
            return [{}]
        names = [each.arg for each in owner.args.args if each.arg not in ("self", "cls")]
        return [
            {name: self._texts(value, where, {}) for name, value in _bind(caller, names).items()}
            for caller, where in self._calls.get(owner.name, [])
            if where is module or not owner.name.startswith("_")
        ] or [{}]

    def _texts(self, node: ast.expr, module: ast.Module, known: dict[str, list[str]]) -> list[str]:
        def first(part: ast.expr) -> str:
            return self._texts(part, module, known)[0]

        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return [node.value]
        if isinstance(node, ast.JoinedStr):
            return ["".join(map(first, node.values))]
        if isinstance(node, ast.FormattedValue):
            texts = self._texts(node.value, module, known)
            return texts if len(texts) == 1 else [BLANK]
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
            return [first(node.left) + first(node.right)]
        if isinstance(node, ast.IfExp):
            return [t for n in (node.body, node.orelse) for t in self._texts(n, module, known)]
        if isinstance(node, ast.Name):
            if node.id in known:
                return known[node.id]
            scope = ast.walk(self._owners[node]) if node in self._owners else iter(())
            values = _assigned(node.id, list(scope)) or _assigned(node.id, list(module.body))
            inside = {**known, node.id: [BLANK]}
            return [text for v in values for text in self._texts(v, module, inside)] or [BLANK]
        return [BLANK]


def _callee(call: ast.Call) -> str:
    return str(getattr(call.func, "id", getattr(call.func, "attr", "")))


def _bind(call: ast.Call, names: list[str]) -> dict[str, ast.expr]:
    return {**dict(zip(names, call.args)), **{k.arg: k.value for k in call.keywords if k.arg}}


def _assigned(name: str, nodes: list[ast.AST]) -> list[ast.expr]:
    return [
        node.value
        for node in nodes
        if isinstance(node, ast.Assign) and getattr(node.targets[0], "id", "") == name
    ]


def _paired(messages: list[str], remedies: list[str]) -> Iterable[tuple[str, str]]:
    """As many messages as remedies come from the same branches, in the same order."""
    if len(messages) == len(remedies):
        return zip(messages, remedies)
    return product(messages, remedies)


def _says_something(text: str) -> bool:
    return re.search(r"[A-Za-z]", text) is not None


def _printed(text: str) -> Iterator[Entry]:
    if match := _PRINTED.fullmatch(text):
        yield Entry(match[2], match[1], match[3], match[4] or "")


def python_entries(sources: dict[str, str]) -> Iterator[Entry]:
    return _Launcher(sources).entries()


def shell_entries(source: str) -> Iterator[Entry]:
    source = re.sub(r"\$\w+", BLANK, source.replace("\\\n", " "))
    for call in re.finditer(rf"\bfail ([a-z-]+)\s+({_STRING})\s+({_STRING})", source):
        yield Entry(call[1], "error", call[2][1:-1], call[3][1:-1])
    for text in re.findall(rf"echo ({_STRING})", source):
        yield from _printed(text[1:-1])


def gather(root: Path) -> set[Entry]:
    def read(pattern: str) -> dict[str, str]:
        return {str(path): path.read_text("utf-8") for path in sorted(root.glob(pattern))}

    entries = set(python_entries(read("launcher/*.py") | read("launcher/scull/**/*.py")))
    entries.update(shell_entries((root / "scull").read_text("utf-8")))
    for name, source in read("*/src/main/java/**/*.java").items():
        entries.update(java_entries(source, name))
    return entries


def _cell(text: str) -> str:
    tidy = re.sub(rf"{BLANK}+", BLANK, " ".join(text.split()))
    return re.sub(r"[\\|<*`\[$]", r"\\\g<0>", tidy) if _says_something(tidy) else ""


def _rows(code: str, entries: list[Entry]) -> Iterator[str]:
    """Each message beside its own remedy."""
    meaning, remedy = NOTES.get(code, ("", ""))
    pairs = {(_cell(meaning or each.message), _cell(remedy or each.remedy)) for each in entries}
    unsaid = "none is needed" if entries[0].level == "notice" else "it comes with the message"
    for message in sorted({message for message, _ in pairs if message}) or [""]:
        remedies = sorted(help_ for own, help_ in pairs if own == message and help_)
        for help_ in remedies or [unsaid]:
            yield f"| `{code}` | {message or 'see the message'} | {help_} |"


def render(entries: set[Entry]) -> str:
    lines = [INTRODUCTION.rstrip()]
    for level, lead in SECTIONS.items():
        lines += ["", f"## {level.title()}s", "", lead, ""]
        lines += ["| Code | Meaning | Remedy |", "|---|---|---|"]
        own = [entry for entry in entries if entry.level == level]
        for code in sorted({entry.code for entry in own}):
            lines += _rows(code, [entry for entry in own if entry.code == code])
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    (ROOT / PAGE).write_text(render(gather(ROOT)), "utf-8")
