"""The Reflexion loop: act, evaluate, reflect, and try again afresh."""

from reflexion_tui.agent.budget import OutOfTime
from reflexion_tui.agent.client import ModelClient, OutOfTokens
from reflexion_tui.core import events
from reflexion_tui.core.errors import ModelFault, ReflexionError, explain
from reflexion_tui.core.evaluator import Evaluator
from reflexion_tui.core.strategy import Actor, Attempt, Strategy, TrialInput
from reflexion_tui.core.trial import Trajectory, Trial, Verdict
from reflexion_tui.debug import log


class Loop:
    """One task's trials."""

    def __init__(self, actor: Actor, evaluator: Evaluator, client: ModelClient) -> None:
        self._actor, self._evaluator, self._client = actor, evaluator, client
        self._run, self._progress = client.run, client.progress
        self._clock = client.clock
        self._trials: list[Trial] = []

    async def _try_until_done(self, strategy: Strategy) -> events.Ending:
        await self._evaluator.prepare(self._client)
        trial_input, allowance = await strategy.first(), self._run.allowance
        while True:
            number, tokens_before = len(self._trials) + 1, self._progress.tokens
            attempt = await self._act(trial_input, number)
            verdict = await self._evaluate(attempt.trajectory)
            trial = Trial(number, attempt.lessons, attempt.trajectory, verdict)
            trial_tokens = self._progress.tokens - tokens_before
            self._trials.append(trial)
            strategy.observe(trial)
            if strategy.stops_after(trial):
                return "pass"
            if number == self._run.settings.max_trials or verdict.is_last:
                return "trials"
            if allowance and allowance.ends_after(number, self._progress.tokens, trial_tokens):
                return "tokens"
            await self._clock.stand_still(self._run.hooks.proceed())
            trial_input = await strategy.reflect(self._trials)

    async def solve(self, strategy: Strategy) -> events.TaskFinished:
        """Whatever goes wrong ends this task alone, as a verdict of `error`."""
        progress = self._progress
        progress.emit(events.TaskStarted(**progress.where, max_trials=self._run.settings.max_trials))
        hidden, proposal, changes = None, "", ""
        try:
            ending = await self._within_budget(strategy)
            progress.report_dropped(self._run.drafts.drop_unproven(progress.task))
            if self._trials:
                best = strategy.best(self._trials)
                hidden = await self._evaluator.grade(best.trajectory)
                if best.verdict.passed:
                    # In a comparison, an arm that learned from hidden tests would be graded on what it knew.
                    strategy.settle(refuted=bool(hidden and not hidden.passed and not self._run.is_arm))
                    if not self._run.is_arm:
                        proposal, changes = self._evaluator.propose(best.trajectory)
        except Exception as error:
            log.error(f"{progress.task.id} ended in an error", exc_info=True)
            ending = "error"
            self._run.halted |= isinstance(error, ModelFault)
            self._report(Verdict(status="error", feedback=explain(error)))
        kept = strategy.best(self._trials) if self._trials else None
        finished = self._outcome(ending, kept, hidden).but(proposal=proposal, changes=changes)
        progress.emit(finished)
        return finished

    async def sample(self, trial_input: TrialInput, number: int) -> bool:
        """Whether one trial solves the task. Nothing is learned from it."""
        await self._evaluator.prepare(self._client)
        trajectory = (await self._act(trial_input, number)).trajectory
        verdict = await self._evaluate(trajectory)
        return self._solves(verdict.passed, await self._evaluator.grade(trajectory))

    async def _within_budget(self, strategy: Strategy) -> events.Ending:
        try:
            async with self._clock.limit():
                return await self._try_until_done(strategy)
        except OutOfTokens:
            return "tokens"
        except OutOfTime:
            return "seconds"

    async def _act(self, trial_input: TrialInput, number: int) -> Attempt:
        progress = self._progress
        progress.trial = number
        lessons = [
            events.UsedLesson(id=pick.lesson.id, text=pick.lesson.text, why=pick.why)
            for pick in trial_input.picks
        ]
        progress.emit(
            events.TrialStarted(
                **progress.where,
                lessons=tuple(lessons),
                examples=trial_input.examples,
                worked_examples=len(trial_input.worked),
                seed=progress.seed(),
                temperature=trial_input.temperature,
            )
        )
        attempt = await (trial_input.actor or self._actor).act(trial_input)
        progress.emit(events.Attempted(**progress.where, trajectory=attempt.trajectory))
        return attempt

    async def _evaluate(self, trajectory: Trajectory) -> Verdict:
        copies = [trial for trial in self._trials if trial.trajectory.answer == trajectory.answer]
        if trajectory.violation:
            verdict = Verdict.of(False, trajectory.violation)
        elif copies and self._evaluator.repeatable and not copies[-1].trajectory.violation:
            verdict = copies[-1].verdict
        else:
            verdict = await self._evaluator.evaluate(trajectory, self._client)
        if verdict.status == "error":
            raise ReflexionError(verdict.feedback)
        self._report(verdict)
        return verdict

    def _report(self, verdict: Verdict) -> None:
        """An error between trials counts against the next, so that each trial has one verdict."""
        where = {**self._progress.where, "trial": len(self._trials) + 1, "tokens": self._progress.tokens}
        self._progress.emit(events.Judged(**where, **dict(verdict), signal=self._evaluator.signal))

    def _solves(self, passed: bool, hidden: Verdict | None) -> bool:
        if not hidden:
            return passed
        return hidden.passed and (passed or self._evaluator.stand_in)

    def _outcome(
        self, ending: events.Ending, kept: Trial | None, hidden: Verdict | None
    ) -> events.TaskFinished:
        passed = bool(kept and kept.verdict.passed)
        solved = self._solves(passed, hidden) and ending != "error"
        return events.TaskFinished(
            task=self._progress.task.id,
            solved=solved,
            trials=self._progress.trial if ending == "error" else len(self._trials),
            tokens=self._progress.tokens,
            seconds=round(self._clock.seconds, 3),
            ended_by=ending,
            signal=self._evaluator.signal,
            kept_trial=kept.number if kept else 0,
            kept_passed=passed,
            hidden_passed=hidden.passed if hidden else None,
            answer=(kept.verdict.answer or kept.trajectory.answer) if kept else "",
            teacher_tokens=self._progress.teacher_tokens,
            taught=solved and self._progress.taught,
        )
