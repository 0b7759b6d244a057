"""The user's leave for what a workspace asks to do outside the sandbox."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import platformdirs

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
