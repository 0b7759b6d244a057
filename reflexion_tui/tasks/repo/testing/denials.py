"""Setting aside tests that fail only because the sandbox refuses them something."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.tasks.repo.testing.results import Outcome, Result

# A relative path lies in the copy, where the sandbox refuses nothing.
_OUTSIDE = r"(?![^'\"\n]*['\"](?!/))"
# As Python, Node, Rust, Go and Java report it.
DENIAL = re.compile(
    rf"(?:\[Errno (?:1|13|30|101|-[23])\] |\b(?:EPERM|EACCES|EROFS|ENETUNREACH|EAI_AGAIN|ENOTFOUND)[: ])"
    rf"{_OUTSIDE}.{{0,120}}"
    r"|[\w -]{1,40} \(os error (?:1|13|30|101)\)|Os \{ code: (?:1|13|30|101),[^}]*\}"
    r"|(?:socket|connect|open /\S+): (?:operation not permitted|network is unreachable|permission denied)"
    r"|java\.net\.(?:UnknownHostException|SocketException: (?:Network is unreachable|Operation not))"
    r"|Temporary failure in name resolution"
)


def denial_in(text: str) -> str:
    return found[0].strip() if (found := DENIAL.search(text)) else ""


def with_denied_set_aside(
    outcome: Outcome, before: Outcome | None, changed: Collection[str], steps: int
) -> Outcome:
    """For runners that have no probe. An edit cannot have a test set aside by doing what is refused."""

    def judged(result: Result) -> Result:
        text, earlier = f"{result.error}\n{result.output}", before and before.results.get(result.name)
        may_be = earlier.denial if earlier else not any(name in text for name in changed)
        denial = denial_in(text) if may_be and result.status == "failed" else ""
        return result.but(status="skipped", denial=denial) if denial else result

    lenient = replace(outcome, results={name: judged(each) for name, each in outcome.results.items()})
    # The status of a command with further steps stands, since one may have been left out for the failure.
    is_forgiven = outcome.failures and not lenient.failures and steps == 1
    return replace(lenient, status=0) if is_forgiven else lenient


def named(set_aside: Iterable[Result]) -> str:
    return ", ".join(f"{shorten(one_line(each.name), 120)} ({one_line(each.denial)})" for each in set_aside)
