"""The Python API: the loop on your own task and evaluator, and jobs learned from your own rows."""

from reflexion_tui.api.agent import Agent, Answer, Learned
from reflexion_tui.api.solving import Result, solve, solve_async
from reflexion_tui.core.errors import ReflexionError

__all__ = ["Agent", "Answer", "Learned", "ReflexionError", "Result", "solve", "solve_async"]
