"""Questions with their answers, from the rows of a table or the records of a data set."""

import ast
import difflib
import re
from pathlib import Path
from typing import Any

from reflexion_tui.core.errors import BadInput
from reflexion_tui.tables import NoSuchColumn, open_table
from reflexion_tui.tasks.loading.records import Record, Records
from reflexion_tui.tasks.qa.evaluator import QaTask

_NEEDED_COLUMNS = ("question", "answer")
_COLUMNS = {
    **{key: key for key in (*_NEEDED_COLUMNS, "id", "context", "match")},
    "prompt": "question",
    "tag": "tags",
    "supporting_fact": "supporting_facts",
}
_TYPO = 0.75  # how like a known key another must be
_OTHER_KEYS = ("question", "_id", "supporting_facts")  # which we turn into a task's own


def _key_of(column: str) -> str:
    """The task's key that a column holds, or else the column's own name."""
    return _COLUMNS.get(re.sub(r"\W+", "_", column.lower()).strip("_").removesuffix("s"), column.strip())


def from_table(path: Path) -> Records:
    """Questions, a row each. Columns that are not ours are ignored."""
    try:
        table = open_table(path, _NEEDED_COLUMNS, _key_of)
    except NoSuchColumn as error:
        typos = (
            f" ('{column}': did you mean '{name}'?)"
            for column in error.columns
            if _key_of(column) not in _COLUMNS.values()
            for name in difflib.get_close_matches(column.lower(), _NEEDED_COLUMNS)
        )
        hint = next(typos, "")
        raise BadInput(f"{path} needs a header row with the columns question and answer{hint}") from None
    keys = [key for key in map(_key_of, table.columns) if key in _COLUMNS.values()]
    columns = {key: table.column(key) for key in keys}
    table.require_values(columns.values())
    for row in table.rows():
        where = f"{path}, {row.place}"
        record: Record = {key: cell for key, name in columns.items() if (cell := row.cells[name].strip())}
        answer = record.get("answer", "")
        if table.separator == ";" and re.fullmatch(r"-?[1-9]\d{0,2}[,.]\d{3}", answer):
            raise BadInput(
                f"{where}: {answer} may be thousands or a decimal; "
                "drop the separator, or add a final 0 after a point"
            )
        if "tags" in record:
            record["tags"] = [tag for part in re.split("[,;]", record["tags"]) if (tag := part.strip())]
        yield where, record


def is_question(record: Record) -> bool:
    return "question" in record or ("answer" in record and "prompt" not in record)


def without_metadata(record: Record, keep_typos: bool) -> Record:
    """A data set's questions have fields of their own, such as `level`, which mean nothing to a task."""
    ours = {*QaTask.model_fields, *_OTHER_KEYS} - {"prompt"}
    if keep_typos:
        ours |= {key for key in record if difflib.get_close_matches(key, QaTask.model_fields, cutoff=_TYPO)}
    return {key: value for key, value in record.items() if key in ours}


def question_record(record: Record) -> Record:
    """`question` is another name for `prompt`, and the task's other keys work as they do beside that."""
    if "prompt" in record:
        raise ValueError("it has both 'question' and 'prompt'; remove one")
    task = {key: value for key, value in record.items() if key not in _OTHER_KEYS}
    task |= {"kind": "qa", "prompt": record["question"], "answer": record["answer"]}
    if "_id" in record:
        task["id"] = record["_id"]
    if isinstance(task["answer"], str):  # GSM8K gives the working first
        task["answer"] = task["answer"].rpartition("####")[2]
    if "supporting_facts" not in record:
        return {**task, "context": record.get("context") or ""}
    pages = {title: "".join(sentences) for title, sentences in _pairs(record["context"])}
    # Chain of thought gets the supporting paragraphs, as in the paper; ReAct searches all of them.
    supporting = dict(_pairs(record["supporting_facts"]))
    return {
        **task,
        "pages": pages,
        "context": "\n".join(f"{title}: {pages[title]}" for title in supporting if title in pages),
    }


def _pairs(table: Any) -> Any:
    """HotPotQA's pairs come as they are, as two columns, or as the repr of two NumPy columns."""
    if isinstance(table, str):
        table = _literal(ast.parse(table.strip(), mode="eval").body)
    return zip(*table.values(), strict=True) if isinstance(table, dict) else table


def _literal(node: ast.expr | None) -> Any:
    match node:
        case ast.Call(args=[first, *_]):
            return _literal(first)
        case ast.List(elts=items):
            return [_literal(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {_literal(key): _literal(value) for key, value in zip(keys, values, strict=True)}
    return ast.literal_eval(node or "None")
