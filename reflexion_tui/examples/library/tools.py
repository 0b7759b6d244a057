"""A small lending library, kept in loans.json in the current folder."""

import json
from datetime import date
from pathlib import Path

Loan = dict[str, str]
_FILE = Path("loans.json")


def _load() -> list[Loan]:
    return list(json.loads(_FILE.read_text()))


def _change(loan_id: str, **fields: str) -> None:
    loans = _load()
    if loan_id not in [loan["loan_id"] for loan in loans]:
        raise ValueError(f"no loan has the id {loan_id!r}")
    lines = [json.dumps(loan | fields if loan["loan_id"] == loan_id else loan) for loan in loans]
    _FILE.write_text("[\n" + ",\n".join(lines) + "\n]\n")


def search_loans(text: str = "", due_from: str = "0001-01-01", due_to: str = "9999-12-31") -> list[Loan]:
    """The books that are out, the soonest due first, each with loan_id, title, card and due.

    The text is sought in the title and the card. Dates are YYYY-MM-DD.
    """
    first, last = (str(date.fromisoformat(each)) for each in (due_from, due_to))
    out = [loan for loan in _load() if loan["state"] == "out" and first <= loan["due"] <= last]
    found = [loan for loan in out if text.lower() in f"{loan['title']}\n{loan['card']}".lower()]
    return sorted(found, key=lambda loan: loan["due"])


def return_book(loan_id: str) -> str:
    """Marks a book as returned."""
    _change(loan_id, state="returned")
    return "returned"


def set_due_date(loan_id: str, due: str) -> str:
    """Changes the day on which a book is due."""
    _change(loan_id, due=str(date.fromisoformat(due)))
    return "changed"
