"""Whether commit messages follow a house style after one of them is corrected."""

import argparse
import re
import tempfile

from benchmarks.common import report
from reflexion_tui.api import Agent

_INSTRUCTION = "Write a one-line commit message for this diff."
_CORRECTED = ("export", "     writer = csv.writer(file)\n+    writer.writerow(columns)")
_LATER = [
    ("login", "-MAX_ATTEMPTS = 3\n+MAX_ATTEMPTS = 5"),
    ("search", "-    return results\n+    return sorted(results, key=score)"),
    ("billing", "+    if amount < 0:\n+        raise ValueError('negative amount')"),
    ("cache", "-import os\n import time"),
    ("mailer", "-    send(message)\n+    send(message, timeout=30)"),
]
# Each correction, and the pattern of a message in its style.
_STYLES = {
    "export: add a header row": r"[a-z_.]+: [a-z].*[^.]",
    "[EXPORT] Added a header row.": r"\[[A-Z_. ]+\] [A-Z].*\.",
}


def _diff(module: str, lines: str) -> str:
    return f"--- a/{module}.py\n+++ b/{module}.py\n{lines}"


def main(model: str) -> None:
    print("| Measure | Result |\n|---|---|")
    for correction, pattern in _STYLES.items():
        with tempfile.TemporaryDirectory() as folder, Agent(folder, model=model) as agent:
            agent.learn("commits", [], instruction=_INSTRUCTION)
            agent.correct("commits", _diff(*_CORRECTED), correction)
            messages = [agent.ask("commits", _diff(*change)).answer for change in _LATER]
        in_style = sum(bool(re.fullmatch(pattern, message)) for message in messages)
        report(f"After `{correction}`", f"{in_style} of {len(messages)} in its style: {messages}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    main(parser.parse_args().model)
