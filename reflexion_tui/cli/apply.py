"""`reflexion apply`, and the offer of the changes that tools would make."""

import argparse
from collections.abc import Sequence

from reflexion_tui.agent.context import UserHooks
from reflexion_tui.cli.opening import open_runtime
from reflexion_tui.cli.terminal import confirm, note, show, show_json
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import one_line
from reflexion_tui.runtime.runtime import Runtime
from reflexion_tui.runtime.tool_job import accept

_STYLES = {"+": "green", "-": "red"}


class AtTheTerminal(UserHooks):
    def __init__(self, agreed: bool = False) -> None:
        self._agreed = agreed

    async def may_send(self, calls: Sequence[str]) -> bool:
        note("\n".join(["The program needs the result of a call that is held:", *calls]))
        return self._agreed or confirm("Send it now? It cannot be taken back.")


async def main(args: argparse.Namespace) -> int:
    async with open_runtime(args) as runtime:
        proposals = runtime.evaluator_context.proposals
        latest = proposals.interrupted() or list(proposals.recent())
        if not (args.id or latest):
            raise BadInput("no changes are waiting; ask a job with tools, or run a task with tools")
        proposal = proposals.get(args.id.strip().lower()) if args.id else latest[0]
        if args.discard:
            proposals.discard(proposal.id)
            note(f"Discarded {proposal.id}.")
            return 0
        if not args.json:
            show(f"For: {one_line(proposal.request)}", "bold")
        # One that is not named may be another program's, which the operator has not seen.
        is_applied = await offer(runtime, proposal.id, proposal.diff, accepted=bool(args.id), quiet=args.json)
        if args.json:
            show_json(
                {"event": "proposal", "id": proposal.id, "changes": proposal.diff, "applied": is_applied}
            )
    return 0


async def offer(runtime: Runtime, id: str, diff: str, accepted: bool, quiet: bool) -> bool:
    """Whether the changes are now made."""
    if runtime.evaluator_context.proposals.get(id).state == "applied":
        note(f"The changes {id} were applied already.")
        return True
    for line in () if quiet else diff.splitlines():
        show(line, _STYLES.get(line[:1], "bold"))
    if not (accepted or (not quiet and confirm("Apply these changes?" if diff else "Is this right?"))):
        note(
            f"Nothing was changed; `reflexion apply {id}` accepts this."
            if diff
            else "There is nothing to change."
        )
        return False
    remarks = await accept(runtime, id)
    note("\n".join(["Applied." if diff else "There is nothing to change.", *remarks]))
    return True
