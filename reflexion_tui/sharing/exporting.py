"""A tag's proven lessons and its examples, as text for another tool."""

import dataclasses
import itertools
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.evidence import Evidence
from reflexion_tui.core.example import digest
from reflexion_tui.core.lesson import Lesson, Scope
from reflexion_tui.core.model import DEFAULT_CONTEXT, estimate_tokens
from reflexion_tui.core.schema import nearest
from reflexion_tui.core.text import one_line, shorten
from reflexion_tui.jobs.definition import Job
from reflexion_tui.jobs.values import as_answer, as_request
from reflexion_tui.memory.notebook import edits, example_edits
from reflexion_tui.memory.notebook.document import Document
from reflexion_tui.memory.notebook.examples import Item, examples_in
from reflexion_tui.tables.table import loose_name

DEFAULT_EXAMPLES = 30  # another tool puts them all in every prompt


@dataclass(frozen=True)
class Export:
    scope: Scope
    lessons: Sequence[Lesson]
    examples: Sequence[Item]
    left_out: int  # examples beyond the limit
    job: Job | None


def is_proven(lesson: Lesson, evidence: Evidence) -> bool:
    """A learned lesson reaches a tag only by passing, but later use can tell against it."""
    keeps_failing = lesson.learned and evidence.uses >= 3 and not evidence.passes
    return not lesson.muted and (lesson.pinned or not (evidence.effect == "hurts" or keeps_failing))


def gather(
    document: Document, scope: Scope, evidence: Mapping[str, Evidence], job: Job | None, limit: int
) -> Export:
    lessons = [
        each
        for each in document.lessons
        if each.scope == scope and is_proven(each, evidence.get(each.id, Evidence()))
    ]
    examples = [each.item for each in examples_in(document).under(scope) if "muted" not in each.item.marks]
    if not lessons and not examples:
        tags = {heading.scope.name for heading in document.headings if heading.scope.kind == "tag"}
        is_known = Scope("tag", scope.name) in {Scope("tag", each) for each in tags}
        hint = f"; {nearest(scope.name, tags)}" if tags and not is_known else ""
        raise BadInput(f"the notebook has no proven lesson and no example under {scope}{hint}")
    return Export(scope, lessons, _varied(examples, limit), max(len(examples) - limit, 0), job)


def _varied(examples: Sequence[Item], limit: int) -> list[Item]:
    """The pinned and corrected ones, then one for each answer in turn. In the notebook's order."""
    by_answer = defaultdict(list)
    for item in examples:
        by_answer[item.cells[-1][1]].append(item)
    in_turns = [item for turn in itertools.zip_longest(*by_answer.values()) for item in turn if item]
    chosen = set(sorted(in_turns, key=lambda item: not item.marks)[:limit])
    return [item for item in examples if item in chosen]


def as_text(export: Export) -> str:
    """Markdown that reads well in a prompt, and that `notebook import` takes too."""
    instruction = export.job.instruction.strip() if export.job else ""
    document = Document(f"## {export.scope}\n".encode())
    for lesson in export.lessons:
        document = edits.add(document, Lesson(lesson.text, export.scope))
    by_names = defaultdict(list)
    for item in export.examples:
        by_names[tuple(name for name, _ in item.cells)].append(dataclasses.replace(item, marks=frozenset()))
    for items in by_names.values():
        document = example_edits.add(document, items)
    return f"{instruction}\n\n{document.text}" if instruction else document.text


def skill_name(scope: Scope) -> str:
    """The Agent Skills format allows up to 64 small letters, digits and single hyphens."""
    plain = unicodedata.normalize("NFKD", scope.key).encode("ascii", "ignore").decode()
    return "-".join(re.findall("[a-z0-9]+", plain))[:64].strip("-") or f"tag-{digest(scope.key)[:8]}"


def as_skill(export: Export) -> str:
    """A SKILL.md. An agent reads only its description until it has work that this fits."""
    about = f"Lessons and worked examples for {export.scope.name}. Use them for any work of that kind."
    topics = one_line(" ".join([about, *_rules(export)]))[:500]
    # Some readers take any three hyphens for the end of the front matter, or refuse angle brackets in it.
    description = json.dumps(re.sub(r"-{3,}|[<>]", " ", topics), ensure_ascii=False)
    name = json.dumps(skill_name(export.scope))
    return f"---\nname: {name}\ndescription: {description}\n---\n\n{as_text(export)}"


def as_modelfile(export: Export, model: str) -> str:
    """`model` is an Ollama model's name, or the path of a GGUF file."""
    lines = [f'FROM """{model}"""' if any(map(str.isspace, model)) else f"FROM {model}"]
    if system := "\n".join(map(_for_modelfile, _rules(export))):
        lines.append(f'SYSTEM """{system}"""')
    for item in export.examples:
        request, answer = map(_for_modelfile, turns_of(item, export.job))
        lines += [f'MESSAGE user """{request}"""', f'MESSAGE assistant """{answer}"""']
    # Ollama drops the first messages of a prompt that outgrows its context, and says nothing.
    if (size := estimate_tokens("\n".join(lines))) > DEFAULT_CONTEXT // 2:
        lines.append(f"PARAMETER num_ctx {size + DEFAULT_CONTEXT}")
    return "\n".join(lines) + "\n"


def respelled(export: Export) -> list[str]:
    """A sentence for each text that a Modelfile holds in another spelling."""
    texts = [*_rules(export), *(text for item in export.examples for text in turns_of(item, export.job))]
    return [
        f"A Modelfile has only plain spaces, and no three double quotes at a line's end, so {_named(text)} "
        "is written with plain spaces and single quotes in their place."
        for text in texts
        if _for_modelfile(text) != text
    ]


def _rules(export: Export) -> list[str]:
    instruction = export.job.instruction.strip() if export.job else ""
    return list(filter(None, [instruction, *(lesson.text for lesson in export.lessons)]))


def turns_of(item: Item, job: Job | None) -> tuple[str, str]:
    """With no job to say otherwise, the last cell is the answer."""
    outputs = {loose_name(name) for name in job.outputs} if job else {loose_name(item.cells[-1][0])}
    asked = {name: value for name, value in item.cells if loose_name(name) not in outputs}
    answered = {name: value for name, value in item.cells if loose_name(name) in outputs}
    return as_request(list(asked), tuple(asked.values())), as_answer(list(answered), tuple(answered.values()))


def _for_modelfile(text: str) -> str:
    """There are no escapes. Ollama drops what is unprintable, and ends a text at quotes that end a line."""
    spaced = re.sub(r"[^\S \t\r\n]", " ", text)
    for character in spaced:
        if not character.isspace() and unicodedata.category(character) in ("Cc", "Cf", "Co", "Cs"):
            name = f"U+{ord(character):04X} {unicodedata.name(character, '')}".strip()
            raise BadInput(
                f"a Modelfile cannot hold the character {name} in {_named(text)}; "
                "edit or mute that in the notebook, or use --format text, which keeps it"
            )
    return spaced.replace('"""', "'''") if re.search(r'"""[ \t]*([\r\n]|$)', spaced) else spaced


def _named(text: str) -> str:
    return f"'{shorten(one_line(text), 60)}'"
