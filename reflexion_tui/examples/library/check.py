"""Passes if the loans that are out differ from those at the start in just the named ways.

An argument is `ID=returned`, or `ID=DATE` for a new due date.
"""

import json
import sys
from pathlib import Path


def _states(name: str) -> dict[str, str]:
    loans = json.loads(Path(name).read_text())
    return {loan["loan_id"]: loan["due"] if loan["state"] == "out" else loan["state"] for loan in loans}


if __name__ == "__main__":
    before, after = _states("library/at_the_start.json"), _states("loans.json")
    made = {f"{loan}={state}" for loan, state in after.items() if before.get(loan) != state}
    if made != set(sys.argv[1:]):
        sys.exit("The changes are not those that were asked for." if made else "Nothing was changed.")
