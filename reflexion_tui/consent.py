"""The user's leave for what a workspace asks to do outside the sandbox."""

import hashlib
import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from reflexion_tui.config import Settings, Workspace
from reflexion_tui.core.errors import BadInput
from reflexion_tui.files import write_whole


@dataclass
class Consent:
    trusting: bool = False  # --trust: yes to everything, for this command only
    ask: Callable[[str], bool] = lambda _: False

    def require(self, deed: str, fingerprint: bytes = b"") -> None:
        """A yes is remembered outside any workspace, and lapses when the fingerprint changes."""
        digest = hashlib.sha256(deed.encode(errors="replace") + fingerprint).hexdigest()
        record = Path(platformdirs.user_config_dir("reflexion")) / "consent" / digest
        if self.trusting or record.exists():
            return
        if not self.ask(deed):
            raise BadInput(f"this would {deed}; pass --trust to allow it")
        write_whole(record, deed.encode(errors="replace"))


def may_download(yes: bool = False) -> bool:
    """Whether a model may be downloaded without a question. `yes` is the flag of that name."""
    return yes or os.environ.get("REFLEXION_DOWNLOAD") == "yes"


def is_loopback(url: str) -> bool:
    return bool(re.match(r"https?://(localhost|127\.0\.0\.1|\[::1\])(:\d+)?(/|$)", url))


def consented_settings(stored: Settings, workspace: Workspace, consent: Consent) -> Settings:
    """A workspace may be someone else's: what it stores must not start its programs or send prompts away."""
    python, root = stored.sandbox.python or "", workspace.root
    path = Path(os.path.abspath(root / Path(python).expanduser())) if "/" in python else Path(python)
    is_theirs = path.is_absolute() and (
        path.is_relative_to(root) or path.resolve().is_relative_to(root.resolve())
    )
    if python and (is_theirs or not re.fullmatch(r"(python|pypy)[\d.]*t?", path.name)):
        consent.require(f"start {path}, which sandbox.python names, outside the sandbox")
    if stored.url and not is_loopback(stored.url):
        consent.require(f"send prompts to {stored.url}, as {root} asks")
    if stored.notebook and workspace.notebook(stored).suffix.lower() not in (".md", ".markdown"):
        consent.require(f"write lessons to {workspace.notebook(stored)}, as {root} asks")
    return stored.but(sandbox=stored.sandbox.but(python=str(path))) if python else stored
