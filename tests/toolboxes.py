"""What the tests of tools work on: the lending library of `example:tools`, and an MCP server."""

import json
import shutil
import sys
from pathlib import Path

from fakes import EXAMPLES

RETURN = 'row = search_loans(text="Dracula")[0]\nreturn_book(loan_id=row["loan_id"])'
TODAY = "Today is Monday 2024-05-06."
SERVER = '''
import json, os, sys, time
from pathlib import Path
from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("board")
POSTS = Path("posts.jsonl")

@server.tool(annotations=ToolAnnotations(read_only_hint=True))
def list_posts() -> list[str]:
    """The posts on the board."""
    return POSTS.read_text().splitlines() if POSTS.exists() else []

@server.tool()
def post(text: str) -> int:
    """Posts a text, and gives its number."""
    if not text:
        raise ValueError("it is empty")
    with POSTS.open("a") as file:
        file.write(json.dumps(text) + "\\n")
    if text == "die":
        os._exit(1)
    return len(list_posts())

@server.tool()
def misbehave(how: str) -> str:
    if how == "hang":
        time.sleep(60)
    return "x" * 3_000_000 if how == "flood" else os._exit(1)

if sys.argv[1:]:
    server.run("streamable-http", port=int(sys.argv[1]))
else:
    server.run()
'''


def library(home):
    """Returns the file of its loans."""
    shutil.copytree(EXAMPLES / "library", home / "library", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(EXAMPLES / "tools.toml", home / "library.toml")
    return home / "library/records/loans.json"


def naming(tool):
    """The reply in which a model says which tool carries a request out."""
    return f"After any searches, the last function to call is `{tool}`"


def returned(loans):
    return [loan["title"] for loan in json.loads(loans.read_text()) if loan["state"] == "returned"]


def board(home):
    """Returns what reads the posts that have really been made."""
    (home / "board.py").write_text(SERVER)
    (home / "reflexion.toml").write_text(
        f'[mcp.board]\ncommand = {json.dumps([sys.executable, "board.py"])}\nreads = ["misbehave"]\n'
    )
    posts = Path(home, "posts.jsonl")
    return lambda: [json.loads(line) for line in posts.read_text().splitlines()] if posts.exists() else []


def task(tools, command="true", **keys):
    keys = {"kind": "tools", "id": "t", "prompt": "Do it.", "tools": tools, "command": command, **keys}
    return "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items() if value is not None)
