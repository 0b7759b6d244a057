from reflexion_tui.core.errors import Fault
from reflexion_tui.core.task import Task
from reflexion_tui.core.trajectory import Trajectory
from reflexion_tui.core.verdict import Verdict


class Steering:
    """Where an operator can step in. This one has no operator."""

    async def proceed(self) -> None:
        """Awaited before each task and each retry, so that a run can be paused."""

    async def review(self, task: Task, lesson: str) -> str:
        """The lesson to keep, or nothing."""
        return lesson

    async def judge(self, task: Task, trajectory: Trajectory) -> Verdict:
        raise Fault(f"{task.id} is judged by the operator; run it in the app")
