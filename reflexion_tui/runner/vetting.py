"""Checking stored settings before they are obeyed."""

import os
import re
from pathlib import Path

from reflexion_tui.config import Settings, Workspace
from reflexion_tui.consent import Consent


def vetted(stored: Settings, workspace: Workspace, consent: Consent) -> Settings:
    """A workspace may be someone else's: what it stores must not start its programs or send prompts away."""
    python, root = stored.sandbox.python or "", workspace.root
    path = Path(os.path.abspath(root / Path(python).expanduser())) if "/" in python else Path(python)
    is_theirs = path.is_absolute() and (
        path.is_relative_to(root) or path.resolve().is_relative_to(root.resolve())
    )
    if python and (is_theirs or not re.fullmatch(r"(python|pypy)[\d.]*t?", path.name)):
        consent.require(f"start {path}, which sandbox.python names, outside the sandbox")
    if stored.url and not re.match(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)", stored.url):
        consent.require(f"send prompts to {stored.url}, as {root} asks")
    if stored.notebook and workspace.notebook(stored).suffix.lower() not in (".md", ".markdown"):
        consent.require(f"write lessons to {workspace.notebook(stored)}, as {root} asks")
    return stored.but(sandbox=stored.sandbox.but(python=str(path))) if python else stored
