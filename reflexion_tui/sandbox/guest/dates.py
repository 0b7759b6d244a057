"""The names by which a program speaks of days, so that an example holds on any day."""

from __future__ import annotations

import functools
from datetime import date, datetime, timedelta
from typing import Any

WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def weekday(today: date, name: str, weeks: int | None = None) -> date:
    """The first such day from today on. With `weeks`, that of this week (0), the last (-1) or another."""
    days = WEEKDAYS.index(name.capitalize()) - today.weekday()
    return today + timedelta(days=days % 7 if weeks is None else days + 7 * weeks)


def names(today: date) -> dict[str, Any]:
    kinds = {"date": date, "datetime": datetime, "timedelta": timedelta}
    return {"today": today, "weekday": functools.partial(weekday, today), **kinds}
