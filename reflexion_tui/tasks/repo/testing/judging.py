"""Whether a run that succeeded did so by passing its tests, and not by losing some."""

import re
from collections import Counter

from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.tasks.repo.testing.results import Outcome, Result


def shortfall(before: Outcome, after: Outcome, has_known_runner: bool) -> str:
    """What keeps a successful run from being a pass; empty if nothing does."""
    for result in after.results.values():
        earlier = before.results.get(result.name)
        if result.status == "skipped" and (earlier.status != "skipped" if earlier else result.forced):
            return f"{_name(result)} was skipped, and must pass."
    if lost := _lost(before, after):
        return f"{_name(lost)} did not run, and must pass."
    if after.count is not None and after.count < (wanted := max(before.count or 0, 1)):
        return f"The command succeeded, but only {after.count} of {wanted} tests ran."
    expects_results = has_known_runner or before.results or after.results or before.count
    if expects_results and not (after.count or after.passes):
        return "The command succeeded, but no test was seen to pass."
    return ""


def share_passed(before: Outcome, after: Outcome) -> float:
    wanted = max(sum(each.status != "skipped" for each in run.results.values()) for run in (before, after))
    return len(after.passes) / wanted if after.failures else 0.0


def _lost(before: Outcome, after: Outcome) -> Result | None:
    """A test's name may hold a value that the fix changes, so a new test of its family can stand for it."""
    newcomers = [result for result in after.passes if result.name not in before.results]
    families = Counter(map(_family, newcomers))
    for result in before.results.values():
        if result.name in after.results or result.status == "skipped":
            continue
        if result.loading:
            is_replaced = any(not each.loading for each in newcomers) or not result.files
        else:
            families[_family(result)] -= 1
            is_replaced = families[_family(result)] >= 0
        if not is_replaced:
            return result
    return None


def _family(result: Result) -> str:
    """By default, the name without pytest's parameters or the name of Go's subtest."""
    if result.family is not None:
        return result.family
    return result.name.partition("[")[0] if "::" in result.name else re.sub(r"[\[/].*", "", result.name)


def _name(result: Result) -> str:
    return shorten(one_line(result.name), 120)
