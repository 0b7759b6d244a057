"""The changes that a task's tools would make, offered to accept, reject or correct."""

from collections.abc import Sequence

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tasks.tools.evaluator import ToolsTask
from reflexion_tui.tui import drawing
from reflexion_tui.tui.activity import tell
from reflexion_tui.tui.dialogs import Reader
from reflexion_tui.tui.drawing import lines, plain
from reflexion_tui.tui.operator import Operator
from reflexion_tui.tui.services import Services
from reflexion_tui.tui.tools.showing import be_shown

_ONLY_AN_EXAMPLE = "The example's records never change, so there is nothing to accept."


async def offer(services: Services, task: ToolsTask, id: str, diff: str, news: Sequence[str] = ()) -> str:
    """What became of them: "applied", "rejected", or nothing yet."""
    proposals, app = services.runtime.evaluator_context.proposals, services.app
    try:
        if id and proposals.get(id).state == "applied":
            tell(app, "These changes were applied already.")
            return "applied"
    except BadInput:
        raise BadInput("these changes were rejected, or are no longer kept; R runs the task again") from None
    parts = [*(plain(f"{text}\n") for text in news), drawing.changes(diff)]
    parts += [plain(f"\n{_ONLY_AN_EXAMPLE}", "dim")] if diff and not id else []
    choices = ("Accept", "Reject", "Correct") if id else ("Correct",)
    match await Reader(f"The changes for {task.id}", lines(parts), choices, enter_picks=False).ask(app):
        case "Accept":
            operations = await services.job_operations()
            remarks = await services.readiness.with_consent(lambda: operations.apply(id))
            tell(app, "\n".join(["Applied.", *remarks]))
            return "applied"
        case "Reject":
            proposals.discard(id)
            return "rejected"
        case "Correct":
            return await correct(services, task, id)
    return ""


async def correct(services: Services, task: ToolsTask, wrong: str = "") -> str:
    """The operator shows how, and is offered those changes in place of the `wrong` ones. As `offer`."""
    await services.readiness.evaluators([task])
    job = (await services.job_operations()).tools_of(task)
    if not (taught := await be_shown(services.app, job, task.prompt)):
        return ""
    if wrong:
        services.runtime.evaluator_context.proposals.discard(wrong)
    answer = await job.try_out(task.prompt, taught.code, Operator(services.app, reviews=False))
    news = [*taught.news, *filter(None, [answer.problem])]
    return await offer(services, task, answer.proposal, answer.changes, news) or ("rejected" if wrong else "")
