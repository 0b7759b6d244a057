"""The strategies by name."""

from reflexion_tui.agent.strategies.auto import Auto
from reflexion_tui.agent.strategies.base import BaseStrategy
from reflexion_tui.agent.strategies.baselines import Feedback, Paper, ReflectOnly, Retry, SelfRefine
from reflexion_tui.agent.strategies.reflexion import Reflexion
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.schema import nearest

STRATEGIES: dict[str, type[BaseStrategy]] = {
    "auto": Auto,
    "reflexion": Reflexion,
    "paper": Paper,
    "retry": Retry,
    "feedback": Feedback,
    "reflect-only": ReflectOnly,
    "self-refine": SelfRefine,
}


def strategy_named(name: str) -> type[BaseStrategy]:
    if name not in STRATEGIES:
        raise BadInput(f"no strategy is named '{name}'; {nearest(name, STRATEGIES)}")
    return STRATEGIES[name]
