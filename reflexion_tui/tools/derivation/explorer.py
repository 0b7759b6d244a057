"""Trying the tools that only read, to see what they give and what their parameters do."""

import asyncio
import contextlib
import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, NamedTuple

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import one_line
from reflexion_tui.tools.calls import Call, Tool
from reflexion_tui.tools.derivation.mentions import END_OF_DAY, moment
from reflexion_tui.tools.dry_run import DryRun, dry_run
from reflexion_tui.tools.toolbox import Toolbox

Row = Mapping[str, Any]
_MOST_PAGES = 300
_MOST_SERVER_CALLS = 300  # a server is somebody's real machine
_CLOCK_TICK = 0.005  # seconds within which two writes may get one time stamp


class Bounds(NamedTuple):
    """Two parameters between which a search keeps its rows' dates. Either may be missing."""

    lower: str
    upper: str


@dataclass
class Search:
    """A tool that reads, and what has been seen of it."""

    tool: Tool
    bounds: list[Bounds] = field(default_factory=list)
    end_of_day: str = ""  # what an upper bound needs after its date, to take in all of that day
    order: int = 0  # 1 if it gives the earliest first, and -1 if the latest
    rows: dict[str, Row] = field(default_factory=dict)
    is_paged: bool = False

    @property
    def text_parameters(self) -> list[str]:
        bounding = {name for each in self.bounds for name in each}
        return [name for name in self.tool.required or self.tool.parameters if name not in bounding]

    @functools.cached_property
    def date_fields(self) -> list[str]:
        row: Row = next(iter(self.rows.values()), {})
        return [name for name, value in row.items() if moment(value)]


def rows_of(result: Any) -> list[Row]:
    return result if isinstance(result, list) and all(isinstance(each, dict) for each in result) else []


class Explorer:
    """Close it after use. Its copy of the folder is made anew whenever a call has changed it."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox, self._stack = toolbox, contextlib.AsyncExitStack()
        self._run: DryRun | None = None
        self._stamp: object = None
        self._results: dict[str, Any] = {}
        self._searches: dict[str, Search] | None = None
        self._writers: set[str] = set()
        self._readers: set[str] = set()
        self._server_calls = 0

    async def aclose(self) -> None:
        self._run = None
        await self._stack.aclose()

    async def run(self) -> DryRun:
        if not self._run:
            self._run = await self._stack.enter_async_context(dry_run(self._toolbox))
            self._stamp = self._run.stamp()
        return self._run

    async def replay(self, calls: Sequence[Call]) -> tuple[list[Call], list[Call]]:
        """The calls that read, and those that act, with their results. Raises if one fails."""
        run, reads, actions = await self.run(), list[Call](), list[Call]()
        try:
            for call in calls:
                before = run.stamp()
                done = await run.call(call.tool, *call.extra, **call.arguments)
                if done.error:
                    raise BadInput(f"{done.code} fails: {one_line(done.outcome)}")
                (reads if run.stamp() == before else actions).append(done)
                await asyncio.sleep(_CLOCK_TICK)
        finally:
            if run.stamp() != self._stamp:
                await self.aclose()
        self._writers |= {call.tool for call in actions}
        self._server_calls = 0
        for call in reads:
            self._results[call.code] = call.result
        return reads, actions

    async def searches(self) -> list[Search]:
        if self._searches is None:
            tools = (await self.run()).tools.values()
            plain = [each for each in tools if not (each.held or each.takes_code or len(each.required) > 1)]
            self._searches = {tool.name: Search(tool) for tool in plain}
            for search in self._searches.values():
                await self._study(search)
        return [each for name, each in self._searches.items() if name not in self._writers]

    async def read(self, search: Search, arguments: Mapping[str, Any]) -> Any:
        """None if the call fails, or turns out to change something."""
        tool = search.tool
        if tool.name in self._writers or not set(tool.required) <= set(arguments):
            return None
        if (key := Call(tool.name, arguments).code) not in self._results:
            self._server_calls += bool(tool.server)
            if tool.server and self._server_calls > _MOST_SERVER_CALLS:
                return None
            run = await self.run()
            result = (await run.call(tool.name, **arguments)).result
            run.calls.clear()
            if tool.name not in self._readers and run.stamp() != self._stamp:
                self._writers.add(tool.name)
                await self.aclose()
                return None
            self._readers |= {tool.name} if rows_of(result) else set()
            self._results[key] = result
        search.rows |= {repr(row): row for row in rows_of(self._results[key])}
        return self._results[key]

    async def page_through(self, search: Search) -> None:
        """A search may give only its first few rows, so each call starts where the last one ended."""
        if search.is_paged or not (search.order and search.bounds) or search.tool.server:
            return
        search.is_paged = True
        bound = search.bounds[0].lower if search.order > 0 else search.bounds[0].upper
        rows, last = rows_of(await self.read(search, {})), None
        for _ in range(_MOST_PAGES if bound else 0):
            if not (rows and (when := moment(rows[-1].get(search.date_fields[0])))):
                return
            is_stuck = last and (when.date() - last).days * search.order <= 0
            last = last + timedelta(search.order) if last and is_stuck else when.date()
            clock = search.end_of_day if search.order < 0 else ""
            rows = rows_of(await self.read(search, {bound: f"{last} {clock}".strip()}))

    async def _study(self, search: Search) -> None:
        if not (rows := rows_of(await self.read(search, {}))) or not search.date_fields:
            return
        lowers, uppers = [], []
        for name in search.tool.parameters:
            early, late = [await self.read(search, {name: day}) for day in ("1900-01-01", "2200-01-01")]
            if early and late == []:
                lowers.append(name)
            elif late and early == []:
                uppers.append(name)
        search.bounds = [Bounds(*pair) for pair in itertools.zip_longest(lowers, uppers, fillvalue="")]
        dates = [str(row.get(search.date_fields[0])) for row in rows]
        search.order = _order(dates)
        if uppers and len(dates[0]) > len("2000-01-01"):
            day = dates[0][:10]
            plain = await self.read(search, {uppers[0]: day} | dict.fromkeys(lowers[:1], day))
            search.end_of_day = "" if rows[0] in rows_of(plain) else END_OF_DAY


def _order(dates: Iterable[str]) -> int:
    steps = {(one < other) - (one > other) for one, other in itertools.pairwise(dates)} - {0}
    return steps.pop() if len(steps) == 1 else 0
