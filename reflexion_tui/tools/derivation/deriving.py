"""The programs that would make one request's right calls, and would do for a like request too."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime
from typing import Any, NamedTuple

from reflexion_tui.tools.calls import Call, as_code, call_code
from reflexion_tui.tools.derivation import mentions
from reflexion_tui.tools.derivation.explorer import Explorer, Row, Search, rows_of
from reflexion_tui.tools.derivation.finding import Finder, Finding, Term, says, terms_of
from reflexion_tui.tools.derivation.mentions import moment

_MOST_PHRASES, _MOST_CANDIDATES = 400, 30
GENERIC_KEYS = ("id", "key", "uuid")  # fields that do not say what kind of row they name
NAMES_A_ROW = re.compile(r"(?i)(^|_)(id|key|uuid)$|[a-z]Id$")


class Candidate(NamedTuple):
    program: str
    score: float


class _Target(NamedTuple):
    """The row on which a call acts."""

    search: Search
    row: Row


class Derivation:
    """Call `locate`, and then `candidates`."""

    def __init__(
        self,
        explorer: Explorer,
        request: str,
        reads: Sequence[Call],
        actions: Sequence[Call],
        trusts_reads: bool,
    ) -> None:
        self._trusts_reads = trusts_reads
        self.request, self.actions, self._explorer, self._reads = request, actions, explorer, reads
        self._lookups: dict[str, Term] = {}  # by their values
        self._targets: dict[int, _Target] = {}  # by the action's place
        self._spent: set[str] = set()  # words that give an argument, and so bound no search
        self._is_lost = False  # an action names a row that nothing finds
        self._rest = without(request, [str(value) for call in actions for value in call.arguments.values()])
        self._phrases = mentions.phrases(self._rest)[:_MOST_PHRASES]

    @property
    def moments(self) -> list[datetime]:
        """Of the rows and the arguments. They tell on which day the request may have been made."""
        values = [
            each.row.get(name) for each in self._targets.values() for name in each.search.date_fields[:1]
        ]
        arguments = [value for call in self.actions for value in call.arguments.values()]
        return list(filter(None, map(moment, values or arguments)))

    async def locate(self, today: date) -> None:
        """Finds where each argument that the request does not give can be read."""
        searches = await self._explorer.searches()
        await self._try_phrases(searches)
        for place, call in enumerate(self.actions):
            unsaid = {name: value for name, value in call.arguments.items() if self._is_unsaid(value)}
            names_a_row = any(map(NAMES_A_ROW.search, unsaid))
            if unsaid and not _target(searches, unsaid):
                await self._try_periods(searches, today)
            for search in searches if names_a_row and not _target(searches, unsaid) else ():
                await self._explorer.page_through(search)
            if target := _target(searches, unsaid):
                self._targets[place] = target
            elif names_a_row:
                self._is_lost = True

    async def candidates(self, today: date, is_common: Callable[[str], bool]) -> list[Candidate]:
        """The likeliest first."""
        if self._is_lost:
            return []
        # Calls that differ only in their rows become one line, and lines on the same rows share a search.
        rows_by_line: dict[tuple[str, int], list[_Target]] = {}
        for place, call in enumerate(self.actions):
            target = self._targets.get(place)
            arguments = {
                name: self._code(name, value, today, target) for name, value in call.arguments.items()
            }
            line = call.code if call.extra else call_code(call.tool, arguments)
            rows = rows_by_line.setdefault((line, 0 if target else place), [])
            rows += [target] if target and target not in rows else []
        blocks: list[tuple[list[_Target], list[str]]] = []
        for (line, _), targets in rows_by_line.items():
            if not blocks or blocks[-1][0] != targets:
                blocks.append((targets, []))
            blocks[-1][1].append(line)
        programs = [Candidate("", 0)]
        for targets, lines in blocks:
            findings = await self._findings(targets, today, is_common) if targets else [Finding((), 0)]
            longer = [_extended(each, finding, lines) for each in programs for finding in findings]
            programs = sorted(dict.fromkeys(longer), key=lambda each: -each.score)[:_MOST_CANDIDATES]
        return programs

    def _is_unsaid(self, value: Any) -> bool:
        is_plain = isinstance(value, str | int) and value != "" and not isinstance(value, bool)
        return is_plain and not (
            says(self.request, str(value)) or str(value) in self._lookups or moment(value)
        )

    async def _try_phrases(self, searches: Sequence[Search]) -> None:
        for call in self._reads:
            self._note_lookup(call, " ".join(map(str, call.arguments.values())))
            for search in (each for each in searches if each.tool.name == call.tool):
                await self._explorer.read(search, call.arguments)
        if not any(self._is_unsaid(value) for call in self.actions for value in call.arguments.values()):
            return
        for search in searches:
            for name in search.text_parameters:
                for phrase in (each for each in self._phrases if each.ends_well):
                    arguments = {name: phrase.text}
                    result = await self._explorer.read(search, arguments)
                    self._note_lookup(Call(search.tool.name, arguments, result), phrase.text)

    def _note_lookup(self, call: Call, words: str) -> None:
        if lookup := lookup_in(call, words):
            known = self._lookups.setdefault(str(lookup.value), lookup)
            self._lookups[str(lookup.value)] = max(known, lookup, key=lambda each: each.weight)

    async def _try_periods(self, searches: Sequence[Search], today: date) -> None:
        for search in searches:
            for name in search.text_parameters:
                for term in self._lookups.values():
                    await self._explorer.read(search, {name: term.value})
            for period in mentions.periods(self._rest, today):
                for lower, upper in search.bounds:
                    ends = ((lower, period.start, ""), (upper, period.end, search.end_of_day))
                    await self._explorer.read(
                        search, {name: day.text(clock) for name, day, clock in ends if name and day}
                    )

    async def _findings(
        self, targets: Sequence[_Target], today: date, is_common: Callable[[str], bool]
    ) -> list[Finding]:
        search, rows = targets[0].search, [each.row for each in targets]
        looked_up = [
            term for term in self._lookups.values() if all(term.value in row.values() for row in rows)
        ]
        terms = [*terms_of(self._phrases, rows, is_common), *looked_up]
        periods = [
            period
            for period in mentions.periods(self._rest, today)
            if period.words not in self._spent
            and any(
                all(period.holds(moment(row.get(name)) or datetime.min) for row in rows)
                for name in search.date_fields
            )
        ]
        shown = [call for call in self._reads if call.tool == search.tool.name and rows_of(call.result)]
        finder = Finder(self._explorer, search, rows, self._rest, periods, terms)
        for searches in [shown] if self._trusts_reads else [[], shown]:
            findings = await finder.findings(searches, lambda value: self._code("", value, today, None))
            # One that uses nothing of the request, or a row from the middle, fits by chance.
            if fitting := [each for each in findings if each.score > 0]:
                return fitting[:_MOST_CANDIDATES]
        return []

    def _code(self, name: str, value: Any, today: date, target: _Target | None) -> str:
        """An expression that gives an argument."""
        row = target.row if target else {}
        if when := moment(value):
            return self._moment_code(value, when, today, row)
        if says(self.request, str(value)):
            return as_code(value)
        if target and (field := _key_field(target.search, row, name, value)):
            code = f"row[{as_code(field)}]"
            return code if row[field] == value else f"{type(value).__name__}({code})"
        if str(value) in self._lookups:
            return self._lookups[str(value)].code
        return as_code(value)

    def _moment_code(self, value: str, when: datetime, today: date, row: Row) -> str:
        for field, old in row.items():
            for length in mentions.lengths(self.request) if (start := moment(old)) else ():
                if start and abs(when - start) == length.value:
                    self._spent.add(length.words)
                    kind, sign = "datetime" if value[10:] else "date", "+" if when > start else "-"
                    return f"str({kind}.fromisoformat(row[{as_code(field)}]) {sign} {length.code})"
        periods = mentions.periods(self.request, today)
        days = [
            *mentions.days(self.request, today),
            *((day, each.words) for each in periods for day in each[:2] if day),
        ]
        for day, words in days:
            if day.value == when.date() and value[10:11] in ("", " "):
                self._spent |= {words} if row else set()
                return day._replace(clock="").code(value[11:])
        return as_code(value)


def without(request: str, arguments: Sequence[str]) -> str:
    """What a call only passes on, such as the text of a message, says nothing of what to search for."""
    for text in sorted(arguments, key=len, reverse=True):
        if len(text) > 2:
            request = re.sub(rf"(?i)(?<!\w)['\"]?{re.escape(text)}['\"]?(?!\w)", "\n", request, count=1)
    return request


def lookup_in(call: Call, words: str) -> Term | None:
    """If the call turns a phrase into one value, such as a name into an address."""
    is_list = isinstance(call.result, list) and bool(call.result)
    value = call.result[0] if is_list else call.result
    if not (isinstance(value, str | int) and value and call.arguments):
        return None
    # Of several phrases that give it, the one that it spells out is the least likely to be chance.
    return Term(value, call.code + "[0]" * is_list, words, 1.0 if says(str(value), words) else 0.8)


def _target(searches: Sequence[Search], unsaid: dict[str, Any]) -> _Target | None:
    for name, value in unsaid.items():
        for search in searches:
            for row in search.rows.values():
                if _key_field(search, row, name, value):
                    return _Target(search, row)
    return None


def _key_field(search: Search, row: Row, name: str, value: Any) -> str:
    """The field by which this value names the row. Tables may share numbers, so the names must agree."""
    for field, each in row.items():
        if each == value or (isinstance(each, str | int) and str(each) == str(value)):
            is_generic = field.lower() in GENERIC_KEYS and not any(
                name in other for other in search.rows.values()
            )
            agrees = field == name or (is_generic and is_about(search, name)) or not NAMES_A_ROW.search(name)
            is_unique = len({str(other.get(field)) for other in search.rows.values()}) == len(search.rows)
            if agrees and is_unique and (field == name or not str(value).isdigit() or is_generic):
                return str(field)
    return ""


def is_about(search: Search, name: str) -> bool:
    """As `list_orders` is for `order_id`."""
    noun = NAMES_A_ROW.sub("", name).lower()
    return noun[:-1] in f"{search.tool.name} {search.tool.about}".lower()


def _extended(program: Candidate, finding: Finding, lines: Sequence[str]) -> Candidate:
    indent = "    " if finding.lines and finding.lines[-1].endswith(":") else ""
    text = "\n".join([program.program, *finding.lines, *(indent + line for line in lines)])
    return Candidate(text.strip(), program.score + finding.score)
