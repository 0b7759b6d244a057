"""What is being done for a task at this moment, and how far along that is, read off its events."""

import time
from dataclasses import dataclass, field

from reflexion_tui.core import events
from reflexion_tui.core.narration import working_line
from reflexion_tui.core.text import counted

_READING = "reading the prompt"
_WRITING = {
    "actor": "writing",
    "reflector": "writing a lesson",
    "tester": "writing tests",
    "judge": "writing a verdict",
}
_WORTH_FORETELLING = 2  # seconds


@dataclass
class Phase:
    name: str = "getting ready"
    _extent: str = ""
    _began: float = field(default_factory=lambda: time.monotonic())
    _interrupted: str = ""  # by a slow step, such as the user's tests
    _took: dict[str, float] = field(default_factory=dict)  # each slow step, the last time

    @property
    def line(self) -> str:
        line = working_line(self.name + self._extent, time.monotonic() - self._began)
        took = self._took.get(self.name, 0)
        return f"{line} (last time {took:.0f} s)" if took >= _WORTH_FORETELLING else line

    def follow(self, event: events.InTask, kind: str) -> None:
        match event:
            case events.TrialStarted():
                self._enter("getting ready")
            case events.Prompted():
                self._enter(_READING)
                self._extent = f" of {counted(event.tokens, 'token')}"
            case events.Token(read=share) if share:
                self._extent = f"{self._extent.partition(',')[0]}, {share:.0%}"
            case events.Token():
                self._enter("reasoning" if event.thinking else _WRITING[event.role])
            case events.Replied():
                self._enter(
                    "calling the tools" if (kind, event.role) == ("tools", "actor") else "using the reply"
                )
            case events.Attempted():
                self._enter("running the tests" if kind == "code" else "judging the attempt")
            case events.Judged():
                self._enter("finishing" if event.passed else "between trials")
            case events.Working(text=""):
                self._took[self.name] = time.monotonic() - self._began
                self._enter(self._interrupted)
            case events.Working():
                self._interrupted = self.name
                self._enter(event.text)

    def _enter(self, name: str) -> None:
        if name != self.name:
            self.name, self._extent, self._began = name, "", time.monotonic()
