"""What a test command runs, read from its words and from those of the scripts and recipes that it calls."""

import fnmatch
import json
import posixpath
import re
from collections.abc import Iterator, Sequence

from reflexion_tui.sandbox.tree import Tree

_SEPARATOR = re.compile(r"(\|\||&&|\$\(|[;|`\n)])")
_WORD = re.compile(r"[^\s\"'=<>(@]+")
_RUNS_A_FILE = re.compile(
    r"(?:python|pypy|lua|ruby|perl|php)[\d.]*|(?:ba|da|z)?sh|node|deno|bun|tsx|ts-node|java"
    r"|pytest|unittest|mocha|jest|vitest|bats|prove|rspec|exec|if|then|do|!"
)
_MAKEFILES = ("GNUmakefile", "makefile", "Makefile")
_SHELL_SHEBANG = re.compile(r"#!.*\b(?:ba|da|z)?sh\b")
CHECKS = re.compile(r"(?i)assert|\bexpect(?:ed\b|\()|\bnot ok\b|\bFAIL")
_GIVES_A_VERDICT = re.compile(r"(?i)exit\(.*[=!]=|[=!]=.*\s*.*(?:exit\(|raise |throw )")
_ONLY_LEADS = re.compile(r"cd|export|set|true|echo|g?make|npm|yarn|pnpm|(?:ba|da|z)?sh")


def is_shell(name: str, text: str) -> bool:
    return name.endswith((".sh", ".bash")) or bool(_SHELL_SHEBANG.match(text))


class Command:
    def __init__(self, line: str, tree: Tree) -> None:
        self.line = line
        self.words: set[str] = set()  # among them, every program that it starts
        self.named: set[str] = set()  # the repository's files that it names
        self.wrappers: set[str] = set()  # those of them that only start other commands
        self.tests: set[str] = set()  # those of them that it runs as tests
        self.programs: set[str] = set()  # those of them that it runs at all
        self.steps = 0  # commands that do more than lead to another
        self._tree, self._files = tree, set(tree.files)
        self._folders = [""]
        self._followed: set[tuple[str, str]] = set()
        self._read(line, decides=True)

    @property
    def has_python_runner(self) -> bool:
        """Whether pytest or unittest must be seen to run."""
        scripts = (self._tree.peek(name) for name in self.tests if name.endswith(".py"))
        return bool(self.words & {"pytest", "unittest"}) or any("unittest.main(" in text for text in scripts)

    def _read(self, text: str, decides: bool) -> None:
        """`decides` says that the status of each command in the text is that of the tests."""
        parts = ["", *_SEPARATOR.split(re.sub(r"(?m)^[ \t]*#.*", "", text.replace("\\\n", " "))), ""]
        for opener, simple, closer in zip(parts[::2], parts[1::2], parts[2::2], strict=False):
            # A program whose output is examined is the one under test.
            is_examined = opener in ("$(", "`") or closer == "|" or re.search(r">\s*(?!/dev/|&)\S", simple)
            self._read_simple(
                _WORD.findall(re.sub(r"^\s*(?:\w+=\S*\s+)+", "", simple)),
                decides and not is_examined,
                not is_examined,
            )

    def _read_simple(self, words: Sequence[str], decides: bool, is_alone: bool) -> None:
        """`is_alone` says that nothing reads what the command prints."""
        self.words.update(words, map(posixpath.basename, words))
        runs_next = True
        self.steps += bool(words) and not _ONLY_LEADS.fullmatch(posixpath.basename(words[0]))
        for place, word in enumerate(words):
            if word in ("cd", "-C", "--prefix") and words[place + 1 :]:
                self._folders.append(posixpath.normpath(words[place + 1]))
            elif posixpath.basename(word) in ("make", "gmake"):
                self._read_makefile(words[place + 1 :], decides)
            elif word in ("npm", "yarn", "pnpm"):
                self._read_package(words[place + 1 :], decides)
            names = list(self._resolve(word, is_module=runs_next))
            for name in names:
                self._add(name, runs_next, decides, is_alone and place == len(words) - 1)
            if not word.startswith("-") or word == "-m":
                runs_next = word == "-m" or bool(_RUNS_A_FILE.fullmatch(posixpath.basename(word)))

    def _resolve(self, word: str, is_module: bool) -> Iterator[str]:
        path = word.partition("::")[0].replace(f"{self._tree.root}/", "")
        spellings = [path, f"{path.replace('.', '/')}.py"] if is_module else [path]
        for folder in self._folders:
            for name in (posixpath.normpath(posixpath.join(folder, each)) for each in spellings):
                yield from fnmatch.filter(self._files, name) if "*" in name else {name} & self._files

    def _add(self, name: str, is_run: bool, decides: bool, is_bare: bool) -> None:
        """A bare program is given no arguments, and its output is not read."""
        self.named.add(name)
        text = self._tree.peek(name)
        is_program = is_run or (re.search(r"\bmain\s*\(", text) and not name.endswith(".py"))
        if is_run:
            self.programs.add(name)
        gives_a_verdict = is_bare and _GIVES_A_VERDICT.search(text)
        if (is_run and (decides or gives_a_verdict)) or (is_program and CHECKS.search(text)):
            self.tests.add(name)
        if is_run and is_shell(name, text) and self._first_time(name, ""):
            self._folders.append(posixpath.dirname(name))
            self._read(text, decides=False)

    def _first_time(self, wrapper: str, target: str) -> bool:
        is_new = (wrapper, target) not in self._followed
        self._followed.add((wrapper, target))
        self.wrappers.add(wrapper)
        self.named.add(wrapper)
        return is_new

    def _read_makefile(self, words: Sequence[str], decides: bool) -> None:
        if "-C" in words[:-1]:
            self._folders.append(words[words.index("-C") + 1])
        given = words[words.index("-f") + 1 :][:1] if "-f" in words else _MAKEFILES
        for name in {name for each in given for name in self._resolve(each, is_module=False)}:
            rules = _rules(self._tree.peek(name))
            has_target = any(
                not word.startswith("-") and word not in (*given, *self._folders) for word in words
            )
            waiting = list(words) if has_target else [each for each in rules if not each.startswith(".")][:1]
            while waiting:
                target = waiting.pop()
                if target in rules and self._first_time(name, target):
                    needs, recipe = rules[target]
                    waiting += needs
                    self._read(f"true {' '.join(needs)}\n{recipe}", decides)

    def _read_package(self, words: Sequence[str], decides: bool) -> None:
        for name in list(self._resolve("package.json", is_module=False)):
            try:
                scripts = dict(json.loads(self._tree.peek(name))["scripts"])
            except (ValueError, LookupError, TypeError):
                continue
            for word in words:
                for script in (f"pre{word}", "test" if word == "t" else word):
                    if script in scripts and self._first_time(name, script):
                        self._read(str(scripts[script]), decides)


def _rules(makefile: str) -> dict[str, tuple[list[str], str]]:
    """Each target's prerequisites and recipe, with plain variables filled in."""
    text = makefile.replace("\r\n", "\n").replace("\\\n", " ")
    values = {"MAKE": "make", **dict(re.findall(r"(?m)^(?:export )?(\w+)[ \t]*[:?]*=[ \t]*(.*)", text))}
    text = re.sub(r"\$[({](\w+)[)}]", lambda found: str(values.get(found[1], found[1])), text).replace(
        "$$", "$"
    )
    rules: dict[str, tuple[list[str], str]] = {}
    for targets, needs, recipe in re.findall(r"(?m)^([^\s#:=][^\n:=]*):(?!=)([^\n;]*)(.*(?:\n\t.*)*)", text):
        rules.update(dict.fromkeys(targets.split(), (needs.split(), recipe)))
    return rules
