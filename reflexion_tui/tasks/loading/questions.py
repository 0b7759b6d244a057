"""Records that hold a question and its answer, as our own."""

import ast
from typing import Any

Record = dict[str, Any]


def is_question(record: Record) -> bool:
    return "question" in record or ("answer" in record and "prompt" not in record)


def question_record(record: Record) -> Record:
    answer = record["answer"]
    if isinstance(answer, bool):
        answer = "yes" if answer else "no"
    task = {key: record[key] for key in ("id", "tags", "match") if record.get(key) is not None}
    task |= {"id": record["_id"]} if "_id" in record else {}
    task |= {
        "kind": "qa",
        "prompt": record["question"],
        "answer": answer.rpartition("####")[2] if isinstance(answer, str) else answer,
    }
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
