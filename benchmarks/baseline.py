"""The loop that anyone would write from the paper, on an Ollama server with its default settings."""

import re
import subprocess
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass

import httpx

from reflexion_tui.backends.ollama import host
from reflexion_tui.tasks.code.task import CodeTask

REPLY_CAP = 512
_ACTOR = (
    "You are a Python programmer. Implement the function that you are given. "
    "Reply only with its code, in a code block."
)
_REFLECTOR = (
    "You are a Python programmer. In a few sentences, and with no code, explain why the function fails its "
    "tests."
)


@dataclass
class Outcome:
    solved: bool
    seconds: float
    first_trial_seconds: float


def chat(model: str, system: str, user: str, cap: int = REPLY_CAP) -> str:
    return converse(model, [("system", system), ("user", user)], cap)


def converse(model: str, turns: Sequence[tuple[str, str]], cap: int) -> str:
    messages = [{"role": role, "content": content} for role, content in turns]
    body = {"model": model, "messages": messages, "stream": False, "options": {"num_predict": cap, "seed": 0}}
    reply = httpx.post(f"{host()}/api/chat", json=body, timeout=None, trust_env=False).raise_for_status()
    return str(reply.json()["message"]["content"])


def unload(model: str) -> None:
    httpx.post(f"{host()}/api/generate", json={"model": model, "keep_alive": 0}, timeout=60, trust_env=False)


def _failures(code: str, tests: Sequence[str]) -> str:
    script = f"{code}\n" + "".join(
        f"try:\n    exec({test!r})\nexcept Exception as error:\n    print('Failed:', {test!r}, repr(error))\n"
        for test in tests
    )
    try:
        done = subprocess.run(
            [sys.executable, "-I", "-c", script],
            capture_output=True,
            text=True,
            timeout=5,
            stdin=subprocess.DEVNULL,
        )
    except subprocess.TimeoutExpired:
        return "The tests timed out."
    failed = [line for line in done.stdout.splitlines() if line.startswith("Failed:")]
    return "\n".join(failed[:3]) or done.stderr[-300:]


def solve(model: str, task: CodeTask, trials: int) -> Outcome:
    """The model's code runs unconfined here, as it does in the paper's own runner."""
    started, first_trial, prompt = time.perf_counter(), 0.0, task.prompt
    for trial in range(1, trials + 1):
        reply = chat(model, _ACTOR, prompt)
        code = block[1] if (block := re.search(r"(?s)```\w*\n(.*?)(```|\Z)", reply)) else reply
        failures = _failures(f"{task.prompt}\n{code}", task.tests)
        first_trial = first_trial or time.perf_counter() - started
        if not failures or trial == trials:
            break
        attempt = f"Previous attempt:\n```python\n{code}```\n\nTest results:\n{failures}"
        prompt = (
            f"{attempt}\n\nReflection:\n{chat(model, _REFLECTOR, attempt)}\n\n"
            f"Write an improved version of:\n{task.prompt}"
        )
    solved = not failures and not (
        task.hidden_tests and _failures(f"{task.prompt}\n{code}", task.hidden_tests)
    )
    return Outcome(solved, time.perf_counter() - started, first_trial)
