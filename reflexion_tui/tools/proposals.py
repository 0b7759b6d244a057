"""What a trial would change, kept until the operator accepts it, and then carried out exactly once."""

import contextlib
import fcntl
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from reflexion_tui.config import Workspace
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.core.schema import Value
from reflexion_tui.core.text import one_line
from reflexion_tui.files import read_bytes, write_whole
from reflexion_tui.tools import changes
from reflexion_tui.tools.calls import Call
from reflexion_tui.tools.changes import Change
from reflexion_tui.tools.mistakes import ToolLesson
from reflexion_tui.tools.servers import Servers

PROPOSAL_FORMAT = 1
MOST_KEPT, MOST_KEPT_MB = 200, 1024
_RECORD = "proposal.json"


class HeldCall(Value):
    server: str
    tool: str
    arguments: dict[str, Any]
    # One that is left as "sending" may or may not have arrived, so it is never sent again.
    state: Literal["held", "sending", "sent"] = "held"

    @property
    def call(self) -> Call:
        return Call(self.tool, self.arguments)


class Proposal(Value):
    format: int = PROPOSAL_FORMAT
    id: str = ""
    state: Literal["pending", "accepted", "applied"] = "pending"
    request: str
    folder: str = ""  # from the workspace, where it lies within that
    changes: tuple[Change, ...] = ()
    held: tuple[HeldCall, ...] = ()
    # What accepting it teaches a job.
    job: str = ""
    program: str = ""
    lessons: tuple[ToolLesson, ...] = ()

    @property
    def diff(self) -> str:
        calls = [f"{each.server}: a call to send\n+{each.call.code}" for each in self.held]
        return "\n".join([*(each.diff for each in self.changes), *calls])


class Proposals:
    """Each is a folder under `.reflexion/proposals`, with its record and the new content of its files."""

    def __init__(self, workspace: Workspace, servers: Servers) -> None:
        self._root, self._folder, self._servers = workspace.root, workspace.state / "proposals", servers

    def add(self, proposal: Proposal) -> Proposal:
        folder, root = Path(proposal.folder), self._root.resolve()
        place = str(folder.relative_to(root)) if folder.is_relative_to(root) else proposal.folder
        proposal = proposal.but(id=secrets.token_hex(4), folder=place)
        for number, change in enumerate(proposal.changes):
            if change.has_data:
                write_whole(self._folder / proposal.id / f"{number}.data", change.data)
        self._save(proposal)
        self._drop_the_oldest()
        return proposal

    def get(self, id: str) -> Proposal:
        """Without its files' content."""
        path = self._folder / id / _RECORD
        if not (re.fullmatch(r"[0-9a-f]{8}", id) and path.exists()):
            raise BadInput(f"no changes have the id '{id}'; only the latest {MOST_KEPT} are kept")
        try:
            proposal = Proposal.model_validate(json.loads(read_bytes(path)))
        except ValueError:
            raise BadInput(f"{path} is damaged; delete its folder") from None
        if proposal.format > PROPOSAL_FORMAT:
            raise BadInput(f"{path} is from a newer reflexion; upgrade to open it")
        return proposal.but(id=id)

    def recent(self) -> Iterator[Proposal]:
        """The latest first."""
        records = sorted(self._folder.glob(f"*/{_RECORD}"), key=_age)
        for record in records:
            with contextlib.suppress(BadInput):
                yield self.get(record.parent.name)

    def interrupted(self) -> list[Proposal]:
        """Those that were accepted, and are carried out only in part."""
        return [each for each in self.recent() if each.state == "accepted"]

    def discard(self, id: str) -> None:
        with self._locked():
            shutil.rmtree(self._folder / self.get(id).id)

    async def apply(self, id: str) -> list[str]:
        """Returns remarks for the operator. After a kill or a fault, it goes on where it stopped."""
        with self._locked():
            proposal, remarks = self.get(id), []
            if proposal.state == "applied":
                return ["It was applied already, and is not applied again."]
            root, resuming = self._root / proposal.folder, proposal.state == "accepted"
            files = [self._with_data(proposal, number) for number in range(len(proposal.changes))]
            changes.still_to_make(files, root, resuming)
            # One that cannot start must stop all before anything begins.
            for server in {each.server for each in proposal.held}:
                await self._servers.tools(server)
            proposal = self._save(proposal.but(state="accepted"))
            for number, held in enumerate(proposal.held):
                if held.state == "sending":
                    remarks.append(f"{held.call.code} may or may not have arrived, and was not sent again.")
                elif held.state == "held":
                    proposal, sent = await self._send(proposal, number)
                    remarks.append(one_line(f"{sent.code} gave: {sent.outcome}"))
            changes.make(files, root, resuming)
            self._save(proposal.but(state="applied"))
            for data in (self._folder / id).glob("*.data"):
                data.unlink()
            return remarks

    async def _send(self, proposal: Proposal, number: int) -> tuple[Proposal, Call]:
        def marked(state: str) -> Proposal:
            calls = list(proposal.held)
            calls[number] = calls[number].but(state=state)
            return proposal.but(held=tuple(calls))

        held = proposal.held[number]
        self._save(marked("sending"))
        sent = await self._servers.send(held.server, held.call)
        if sent.error:
            self._save(marked("held").but(state="accepted" if number else "pending"))
            earlier = f"The {number} before it went out" if number else "Nothing was changed"
            raise Fault(f"{sent.code} was refused: {one_line(sent.outcome).rstrip('.')}. {earlier}")
        return self._save(marked("sent")), sent

    def _with_data(self, proposal: Proposal, number: int) -> Change:
        change, path = proposal.changes[number], self._folder / proposal.id / f"{number}.data"
        return change.but(data=read_bytes(path)) if change.has_data else change

    def _save(self, proposal: Proposal) -> Proposal:
        record = proposal.model_dump(exclude={"id": True, "changes": {"__all__": {"data"}}})
        text = json.dumps(record, indent=1)
        write_whole(self._folder / proposal.id / _RECORD, text.encode())
        return proposal

    @contextlib.contextmanager
    def _locked(self) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "lock").open("w") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Fault("other changes are being applied in this workspace; try again") from None
            yield

    def _drop_the_oldest(self) -> None:
        size = 0
        for count, proposal in enumerate(list(self.recent())):
            folder = self._folder / proposal.id
            with contextlib.suppress(OSError):
                size += sum(file.stat().st_size for file in folder.iterdir())
            if count and proposal.state != "accepted" and (count >= MOST_KEPT or size > MOST_KEPT_MB * 2**20):
                shutil.rmtree(folder, ignore_errors=True)


def _age(record: Path) -> float:
    with contextlib.suppress(OSError):
        return -os.stat(record).st_mtime_ns
    return 0
