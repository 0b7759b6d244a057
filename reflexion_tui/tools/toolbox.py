"""The tools that a task or a job names, and the folder in which they work."""

import ast
import os
import shutil
import sqlite3
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.python_parsing import parse
from reflexion_tui.files import read_text
from reflexion_tui.sandbox.box import Finished, Sandbox
from reflexion_tui.sandbox.tree import Tree
from reflexion_tui.tools import databases
from reflexion_tui.tools.calls import Tool
from reflexion_tui.tools.servers import Servers

SHELL, SQL = "shell", "sql"
_MOST_LISTED = 40  # files of which the shell's description tells
Command = Callable[[str, Path], Awaitable[Finished]]  # runs a user's shell line on one text, in a folder


@dataclass
class Toolbox:
    sandbox: Sandbox
    servers: Servers
    folder: Path | None = None
    files: list[Path] = field(default_factory=list)  # of Python
    has_shell: bool = False
    database: str = ""  # within the folder
    server_names: list[str] = field(default_factory=list)
    commands: Mapping[str, Command] = field(default_factory=dict)  # by name
    hidden: Sequence[Path] = ()  # no trial sees or changes these

    @classmethod
    def named(
        cls, names: Sequence[str], folder: str | None, home: Path, sandbox: Sandbox, servers: Servers
    ) -> "Toolbox":
        """Paths start at `home`. Raises if a tool cannot be had, and asks for any consent."""
        toolbox = cls(sandbox, servers, (home / Path(folder).expanduser()).resolve() if folder else None)
        if toolbox.folder and not toolbox.folder.is_dir():
            raise BadInput(f"the folder {toolbox.folder} does not exist")
        for name in dict.fromkeys(each.strip() for each in names):
            kind, _, rest = (part.strip() for part in name.partition(":"))
            if name.lower() == SHELL:
                toolbox.has_shell = True
            elif kind.lower() == "mcp":
                servers.require(rest)
                toolbox.server_names.append(rest)
            elif kind.lower() == "sqlite":
                toolbox._add_database(rest, home)
            elif not name.endswith(".py"):
                raise BadInput(f"'{name}' names no tools; write FILE.py, shell, sqlite:FILE or mcp:NAME")
            elif (file := (home / Path(name).expanduser()).resolve()).is_file():
                toolbox.files.append(file)
            else:
                raise BadInput(f"the file of tools {file} does not exist")
        return toolbox

    @property
    def hidden_names(self) -> set[str]:
        """Within the folder."""
        root, names = self.folder, set()
        for path in self.hidden:
            if root and root in path.parents:
                names |= {each.relative_to(root).as_posix() for each in (path, *path.rglob("*"))}
        return names

    def copy_folder(self, target: Path) -> None:
        target.mkdir(exist_ok=True)
        if self.folder:
            tree, hidden = Tree(self.folder), self.hidden_names
            tree.files = [name for name in tree.files if name not in hidden]
            tree.folders = [name for name in tree.folders if name not in hidden]
            tree.copy_to(target, databases.copy_file)

    def place_file(self, file: Path, copy: Path, beside: Path) -> Path:
        """Where a trial finds a file of tools: in its copy of the folder, or else with what it imports."""
        if self.folder and self.folder in file.parents:
            return copy / file.relative_to(self.folder)
        beside.mkdir()
        self._copy_module(file, beside)
        return beside / file.name

    def built_in(self, copy: Path) -> list[Tool]:
        """Their descriptions tell what there is to work on, which saves the model a step."""
        found = [_tool_of_one_text(name, "text", "-> str", "") for name in self.commands]
        if self.has_shell:
            names = Tree(copy).files
            listing = ", ".join(names[:_MOST_LISTED]) + (", and more" if len(names) > _MOST_LISTED else "")
            about = (
                f"Runs a shell command in the folder, and gives its output. The files: {listing or 'none'}."
            )
            found.append(_tool_of_one_text(SHELL, "command", "-> str", about))
        if self.database:
            try:
                tables = "; ".join(databases.schema(copy / self.database))
            except sqlite3.Error as error:
                raise BadInput(f"{self.database} is not a usable SQLite file: {error}") from None
            about = "Runs one SQLite statement. It gives a list of dicts, or the number of rows changed. "
            found.append(_tool_of_one_text(SQL, "query", "", about + tables))
        return found

    def _add_database(self, name: str, home: Path) -> None:
        if self.database:
            raise BadInput("only one SQLite file can be a tool; name the other in a file of Python")
        if not self.folder:
            raise BadInput(f"sqlite:{name} needs the folder that holds it; name that as `folder`")
        places = [(start / name).resolve() for start in (self.folder, home)]
        inside = [each for each in places if self.folder in each.parents and each.is_file()]
        if not inside:
            raise BadInput(f"sqlite:{name} names no file in {self.folder}")
        self.database = inside[0].relative_to(self.folder).as_posix()

    def _copy_module(self, file: Path, target: Path) -> None:
        if (target / file.name).exists() or file in self.hidden:
            return
        shutil.copyfile(file, target / file.name)
        for name in _imports(file):
            if (module := file.with_name(f"{name}.py")).is_file():
                self._copy_module(module, target)
            elif os.path.isfile(file.with_name(name) / "__init__.py"):
                Tree(file.with_name(name)).copy_to(target / name)


def _imports(file: Path) -> set[str]:
    names = set()
    for node in ast.walk(parse(read_text(file)) or ast.Pass()):
        if isinstance(node, ast.Import):
            names |= {each.name for each in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            names.add(node.module)
    return {name.partition(".")[0] for name in names}


def _tool_of_one_text(name: str, parameter: str, result: str, about: str) -> Tool:
    signature = f"({parameter}: str) {result}".strip()
    names = (parameter,)
    return Tool(
        name=name, signature=signature, about=about, parameters=names, required=names, takes_code=True
    )
