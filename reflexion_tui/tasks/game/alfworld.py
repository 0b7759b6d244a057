"""ALFWorld games, through TextWorld."""

import hashlib
import importlib.util
import json
import re
import threading
from pathlib import Path
from typing import Any

from reflexion_tui.agent.actors.stepwise import Observation
from reflexion_tui.core.errors import Fault
from reflexion_tui.sandbox.box import scratch

_PUBLISHED_GRAMMAR = "f1c3ceffd69e615da58f23a499185f2dc3449da391226bbeda8184064cdaaade"
_GOAL = re.compile(r"Your task is to: [\w ,.'-]*|UNKNOWN GOAL")
_PLANNER = threading.Lock()  # TextWorld's parser is one object for all games


def has_known_grammar(game: str) -> bool:
    """TextWorld evaluates a game's grammar as Python, so any but ALFWorld's own needs consent."""
    grammar = _GOAL.sub("", json.loads(game)["grammar"])
    package = importlib.util.find_spec("alfworld")
    shipped = Path(package.origin).with_name("data") / "alfred.twl2" if package and package.origin else None
    if shipped and shipped.exists() and grammar == _GOAL.sub("", shipped.read_text()):
        return True
    return hashlib.sha256(grammar.encode(errors="replace")).hexdigest() == _PUBLISHED_GRAMMAR


class AlfWorld:
    def __init__(self, source: str) -> None:
        self._source = source

    def reset(self) -> Observation:
        try:
            import textworld
            from alfworld.agents.environment.alfred_tw_env import AlfredDemangler
        except ImportError:
            raise Fault("ALFWorld is not installed; install reflexion with its `alfworld` extra") from None
        with scratch() as folder, _PLANNER:
            (file := folder / "game.tw-pddl").write_text(self._source)
            wanted = textworld.EnvInfos(won=True, admissible_commands=True)
            self._game = textworld.start(str(file), wanted, wrappers=[AlfredDemangler(shuffle=False)])
            return _observation(self._game.reset(), done=False)

    def step(self, action: str) -> Observation:
        with _PLANNER:
            state, _, done = self._game.step(action)
        return _observation(state, done)


def _observation(state: Any, done: bool) -> Observation:
    text = " ".join(state.feedback.rpartition("=-")[2].split())
    return Observation(text, float(state.won), bool(done), bool(state.won), tuple(state.admissible_commands))
