"""What a request says that a program could use: runs of its words, and days, times and lengths of time."""

import calendar
import contextlib
import re
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from reflexion_tui.sandbox.guest.dates import WEEKDAYS, weekday
from reflexion_tui.search import terms

END_OF_DAY = "23:59:59"
_LONGEST_PHRASE = 10  # words
_WORD = re.compile(r"\w+(?:[-.@&/+]\w+)*")
_QUOTED = re.compile(r"""(?<!\w)(?:'(.+?)'|"(.+?)"|‘(.+?)’|“(.+?)”)(?!\w)""", re.DOTALL)
_BREAK = re.compile(r"[.?!;\n]\s|\n")
_MONTHS = {
    name.lower(): number
    for names in (calendar.month_name, calendar.month_abbr)
    for number, name in enumerate(names)
    if name
}
_MONTH, _DAY = rf"(?P<month>{'|'.join(_MONTHS)})\b\.?", r"(?P<day>\d{1,2})(?:st|nd|rd|th)?\b"
_YEAR = r"(?:,? (?P<year>\d{4}))?"
_DATES = (
    rf"\b{_MONTH} {_DAY}{_YEAR}",
    rf"\b{_DAY} (?:of )?{_MONTH}{_YEAR}",
    r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)",
)
_CLOCK = re.compile(
    r"\b(?:at|after|before|from|until|by) (\d{1,2})(?::(\d\d))? ?"
    r"(?:(?P<am>a\.?m|in the morning)|(?P<pm>p\.?m|in the (?:afternoon|evening)|tonight))?\b"
    r"(?![.,]\d|[ -]?(?:minute|hour|day|week))"
)
_LENGTH = re.compile(r"\b(\d{1,4}(?:\.\d+)?|an?|one)[ -](minute|hour|day|week)s?\b")
_NEAR_DAYS = {"today": 0, "tomorrow": 1, "yesterday": -1}
_NEAR_WEEKS = {"this week": 0, "next week": 1, "last week": -1}
_AHEAD, _BEHIND = (
    r"\b(next|future|upcoming|coming)\b(?! \d| week)",
    r"\b(overdue|expired|past)\b(?! \d| week)",
)


class Phrase(NamedTuple):
    text: str
    quoted: bool
    ends_well: bool  # in a telling word, and not one such as "up" or "of"


def phrases(request: str) -> list[Phrase]:
    """Whatever stands in quotes, and the runs of words that begin with a telling one."""
    found = {
        text: Phrase(text, True, True)
        for match in _QUOTED.finditer(request)
        for text in match.groups()
        if text
    }
    for clause in _BREAK.split(request):
        words = [(word, bool(terms(word[0]))) for word in _WORD.finditer(clause)]
        for place, (first, is_telling) in enumerate(words):
            for last, ends_well in words[place : place + _LONGEST_PHRASE] if is_telling else ():
                text = clause[first.start() : last.end()]
                found.setdefault(text, Phrase(text, False, ends_well))
    return sorted(found.values(), key=lambda each: request.find(each.text))


def moment(value: Any) -> datetime | None:
    """Of a text such as 2024-05-31 or 2024-05-31 14:00:00."""
    with contextlib.suppress(ValueError):
        if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value):
            return datetime.fromisoformat(value).replace(tzinfo=None)
    return None


class Day(NamedTuple):
    value: date
    expression: str = ""  # where it is told from today
    clock: str = ""

    def text(self, clock: str = "") -> str:
        return f"{self.value} {self.clock or clock}".strip()

    def code(self, clock: str = "") -> str:
        if not self.expression:
            return f'"{self.text(clock)}"'
        clock = self.clock or clock
        return f'f"{{{self.expression}}} {clock}"' if clock else f"str({self.expression})"


class Period(NamedTuple):
    start: Day | None
    end: Day | None
    words: str  # of the request; none if it is only assumed
    weight: float = 1.0

    def holds(self, when: datetime) -> bool:
        text = str(when)
        is_late_enough = not self.start or self.start.text() <= text
        return is_late_enough and (not self.end or text <= self.end.text(END_OF_DAY))


class Length(NamedTuple):
    value: timedelta
    code: str
    words: str


def lengths(request: str) -> Iterator[Length]:
    for found in _LENGTH.finditer(request.lower()):
        number, unit = found[1] if found[1][0].isdigit() else "1", f"{found[2]}s"
        yield Length(timedelta(**{unit: float(number)}), f"timedelta({unit}={float(number):g})", found[0])


def days(request: str, today: date) -> Iterator[tuple[Day, str]]:
    """Each with the words that name it."""
    text = request.lower()
    for found in (each for pattern in _DATES for each in re.finditer(pattern, text)):
        month, number = _MONTHS.get(found["month"]) or int(found["month"]), int(found["day"])
        with contextlib.suppress(ValueError):
            years = [int(found["year"])] if found["year"] else [today.year + step for step in (0, 1, -1)]
            possible = [year for year in years if calendar.isleap(year) or (month, number) != (2, 29)]
            named = [date(year, month, number) for year in possible]
            yield Day(min(named, key=lambda each: abs(each - today))), found[0]
    for name in WEEKDAYS:
        if re.search(rf"\b{name.lower()}\b", text):
            yield Day(weekday(today, name), f"weekday('{name}')"), name.lower()
            for weeks in (-1, 0, 1):
                if weekday(today, name, weeks) != weekday(today, name):
                    yield _in_week(today, name, weeks), name.lower()
    for word, step in _NEAR_DAYS.items():
        if re.search(rf"\b{word}\b", text):
            yield _after(today, step), word
    for length in lengths(request):
        if length.value.days and not length.value.seconds:
            for sign, day in (("-", today - length.value), ("+", today + length.value)):
                yield Day(day, f"today {sign} {length.code}"), length.words


def periods(request: str, today: date) -> Iterator[Period]:
    text, now = request.lower(), _after(today, 0)
    for day, words in days(request, today):
        if _LENGTH.fullmatch(words) and day.value < today:
            yield from (Period(day, None, words), Period(None, day, words, 0.9))
        elif _LENGTH.fullmatch(words):
            yield from (Period(now, day, words), Period(day, day, words, 0.9))
        else:
            weight = 0.8 if "weeks" in day.expression else 1
            yield Period(day, day, words, weight)
            yield from (Period(day, None, words, weight / 2), Period(None, day, words, weight / 2))
            for clock, side, said in _clocks(text):
                timed = day._replace(clock=clock)
                start, end = (day if side == "end" else timed), (day if side == "start" else timed)
                yield Period(start, end, f"{words} {said}", weight + 1)
    for words, weeks in _NEAR_WEEKS.items():
        if words in text:
            yield Period(_in_week(today, "Monday", weeks), _in_week(today, "Sunday", weeks), words)
            if weeks == -1:
                yield Period(_after(today, -7), None, words, 0.9)
    for since, until, cue in ((now, None, _AHEAD), (None, _after(today, -1), _BEHIND)):
        found = re.search(cue, text)
        yield Period(since, until, found[0], 1) if found else Period(since, until, "", -0.3)


def _clocks(text: str) -> Iterator[tuple[str, str, str]]:
    """Each time of day, with the end of a period that it gives, and its words."""
    for found in _CLOCK.finditer(text):
        hour, minute, word = int(found[1]), int(found[2] or 0), found[0].split()[0]
        # Few things happen at 3 in the night, but a leading zero belongs to the 24-hour clock.
        is_afternoon = bool(found["pm"]) or (not found["am"] and hour < 8 and found[1][0] != "0")
        hour = hour % 12 + 12 * is_afternoon if found["am"] or is_afternoon else hour
        if hour < 24 and minute < 60:
            side = {"at": "both", "after": "start", "from": "start"}.get(word, "end")
            yield f"{hour:02}:{minute:02}:00", side, found[0]
            if word == "before":  # a search may take in the very time
                yield f"{datetime(2000, 1, 2, hour, minute) - timedelta(seconds=1):%H:%M:%S}", side, found[0]


def _after(today: date, step: int) -> Day:
    change = f" {'+' if step > 0 else '-'} timedelta(days={abs(step)})" if step else ""
    return Day(today + timedelta(step), f"today{change}")


def _in_week(today: date, name: str, weeks: int) -> Day:
    return Day(weekday(today, name, weeks), f"weekday('{name}', weeks={weeks})")
