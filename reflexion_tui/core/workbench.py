"""Where an actor tries small edits on a repository's tests, before it hands one in."""

from collections.abc import Sequence
from typing import Protocol

from reflexion_tui.core.brief import Brief


class Workbench(Protocol):
    async def next_batch(self, opens_replies: bool) -> Sequence[Brief]:
        """Requests about the likeliest lines that no batch has had. Some need the reply opened for them."""

    async def try_out(self, request: Brief, reply: str) -> bool:
        """Tests each edit that the reply offers. True once one passes."""

    def best_edit(self) -> str:
        """As a reply to the task. It is empty while no edit has made progress."""

    def summary(self) -> str:
        """What the latest batch came to, for the operator."""
