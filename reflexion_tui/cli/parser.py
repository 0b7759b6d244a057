"""Every command and flag. Nothing heavy is imported here, so that help is instant."""

import argparse
import difflib
import os
import re
from typing import Any, NoReturn

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.text import is_count

_STRATEGIES = "auto (default), reflexion, paper, retry, feedback, reflect-only or self-refine"
_FILE_COMPLETION: dict[str, str] = {}  # by shell; `completion_script` fills it


class Parser(argparse.ArgumentParser):
    commands: list[str]  # of the topmost parser

    def __init__(self, **options: Any) -> None:
        # An abbreviation that works today would break when a flag is added.
        super().__init__(**options, allow_abbrev=False)

    def error(self, message: str) -> NoReturn:
        raise BadInput(f"{message}; see `{self.prog} --help`")

    def flag(self, name: str, help: str) -> None:
        self.add_argument(name, action="store_true", help=help)

    def off_switch(self, name: str, setting: str, help: str) -> None:
        self.add_argument(name, dest=setting, action="store_false", default=None, help=help)

    def value(self, name: str, metavar: str, help: str, **options: Any) -> None:
        self.add_argument(name, metavar=metavar, help=help, **options)

    def number(self, name: str, help: str, **options: Any) -> None:
        self.value(name, "N", help, type=positive, **options)

    def files(self, name: str, help: str, **options: Any) -> None:
        self.add_argument(name, help=help, **options).complete = _FILE_COMPLETION  # type: ignore[attr-defined]

    def output(self, name: str, help: str, **options: Any) -> None:
        """A file that the command writes."""
        self.files(name, help, metavar="PATH", **options)
        self.flag("--overwrite", f"allow {name} to name a file that exists")


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object) -> None:
        from importlib import metadata

        print(f"reflexion {metadata.version('reflexion-tui')}")
        parser.exit()


def positive(text: str) -> int:
    if not is_count(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def count(text: str) -> int:
    return 0 if text == "0" else positive(text)


def seconds(text: str) -> float:
    if not re.fullmatch(r"\d{1,7}(\.\d+)?", text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number of seconds")
    return float(text)


def _command(group: Any, name: str, help: str) -> Parser:
    parser: Parser = group.add_parser(name, help=help, description=help)
    # With no default, it holds wherever it is given: before an action's name, or after.
    parser.add_argument(
        "--debug",
        action="store_true",
        default=argparse.SUPPRESS,
        help="log tracebacks and each request's timing to .reflexion/debug.log",
    )
    return parser


def _model_flags(parser: Parser, limit: str | None = "only the first N tasks") -> None:
    parser.files("--model", "a profile, a .gguf path, ollama:NAME, or openai:NAME with --url", metavar="SPEC")
    parser.add_argument("--url", help="the address of an OpenAI-compatible server")
    parser.value("--reflector-model", "SPEC", "a stronger model, to teach where the actor fails")
    parser.value("--judge-model", "SPEC", "another model to judge by rubrics")
    parser.value("--thinking", "HOW", "off, on, or a budget of tokens, for every role")
    parser.value("--seed", "N", "the sampling seed", type=int)
    parser.number("--parallel", "sequences in flight")
    if limit:
        parser.number("--limit", limit)
    parser.flag("--yes", "download a model, and its engine, without asking")


def _workspace_flags(parser: Parser, json: bool = True) -> None:
    parser.files("--notebook", "default: notebook.md", metavar="PATH")
    parser.flag("--trust", "allow what would run outside the sandbox, for this command")
    if json:
        parser.flag("--json", "one JSON object a line, and nothing else")


def _loop_flags(parser: Parser, json: bool = True) -> None:
    parser.files(
        "tasks", "task files or folders, or example:NAME; with --repo, the goal", nargs="*", metavar="TASKS"
    )
    _model_flags(parser)
    _workspace_flags(parser, json)
    parser.value("--strategy", "NAME", _STRATEGIES, action="append")
    parser.number("--max-trials", "for each task (default 4)")
    parser.number("--max-tokens", "for each task, all roles counted")
    parser.value("--max-seconds", "N", "for each task", type=float)
    parser.off_switch("--no-learn", "learn", "never write the notebook")
    parser.off_switch(
        "--no-diagnosis", "diagnose", "leave it to the model to see what differs in a failed test"
    )
    parser.add_argument(
        "--signal", choices=("tests", "examples", "self"), help="what drives a code task's retries"
    )
    parser.add_argument("--mode", choices=("cot", "closed", "react"), help="how questions are answered")
    parser.files("--repo", "a repository to work in", metavar="PATH")
    parser.value("--test", "COMMAND", "the repository's test command")
    parser.files("--file", "a file of the repository that may change", action="append", metavar="PATH")


def _compare(parser: Parser) -> None:
    _loop_flags(parser)
    for name, example, what in (
        ("--models", "A,B", "models"),
        ("--notebooks", "A,B", "notebooks"),
        ("--memory", "1,3", "numbers of lessons"),
        ("--retry-temperatures", "0.5,1.1", "temperatures of blind retry; the best is the one to beat"),
    ):
        parser.value(name, example, f"an arm for each of these {what}", default="")
    parser.value("--seeds", "N", "repeat with N seeds", default="1")
    parser.files(
        "--transfer", "tasks to try once each, with what was learned", action="append", metavar="TASKS"
    )
    parser.output("--export", "write a .csv, .jsonl, .md or .html report", action="append")
    parser.flag("--replay", "reuse the stored reply to a request made before; seconds are not reported")


def _job_flags(parser: Parser, limit: str | None = None) -> None:
    parser.value("--job", "NAME", "the job, which is also its tag in the notebook", required=True)
    _model_flags(parser, limit)
    _workspace_flags(parser)


def _learn(parser: Parser) -> None:
    parser.files(
        "file", "rows with their answers: .csv, .tsv, .xlsx or .jsonl; or example:helpdesk", nargs="?"
    )
    _job_flags(parser, "only the first N rows")
    parser.value("--input", "NAMES", "the columns of a request, with commas between them")
    parser.value("--output", "NAMES", "the columns of its answer")
    parser.value("--instruction", "TEXT", "a sentence that tells the model the job")
    parser.files("--database", "a SQLite file, if the answers are queries on it", metavar="PATH")
    tools = (
        "FILE.py, shell, sqlite:FILE or mcp:NAME, if the answers are calls of tools; repeat it, or use commas"
    )
    parser.files("--tools", tools, metavar="TOOLS", action="append")
    parser.files("--folder", "in which the tools work", metavar="PATH")
    parser.add_argument(
        "--shape",
        choices=("label", "labels", "fields", "value", "sql", "text"),
        help="default: told from the rows",
    )
    parser.add_argument(
        "--blank",
        choices=("answer", "skip"),
        help="whether a blank answer means no or none, or is still to come; default: told from the rows",
    )
    parser.value(
        "--max-seconds",
        "N",
        "for practice (default 600); 0 only stores the examples",
        dest="seconds",
        type=seconds,
    )


def _ask(parser: Parser) -> None:
    parser.value("text", "TEXT", "the request; default: standard input", nargs="*")
    _job_flags(parser)
    parser.files("--from", "a file of requests, or - for a pipe", dest="source", metavar="PATH")
    parser.output("--to", "where its rows go, with their answers; default: standard output")
    parser.value("--instruction", "TEXT", "an instruction for this command, or start a job with it")
    parser.number("--max-trials", "while an answer fails the job's checks")
    parser.flag("--apply", "accept the changes of a job with tools without asking")


def _correct(parser: Parser) -> None:
    parser.value("text", "ANSWER", "the right answer; default: standard input", nargs="*")
    _job_flags(parser)
    which = parser.add_mutually_exclusive_group()
    which.add_argument("--input", metavar="TEXT", help="the request; default: the last one that you asked")
    which.add_argument("--id", help="the id of the answer that was wrong")


def _apply(parser: Parser) -> None:
    parser.value("id", "ID", "default: show the latest, and ask", nargs="?")
    parser.flag("--discard", "drop them instead")
    _workspace_flags(parser)


def _jobs(parser: Parser) -> None:
    group = parser.add_subparsers(dest="action", required=True)
    _workspace_flags(_command(group, "list", "every job"))
    for name, help in (
        ("show", "a job, with its lessons and examples"),
        ("report", "is a job good enough, and did the notebook help?"),
        ("remove", "delete a job, with its lessons and examples"),
    ):
        command = _command(group, name, help)
        command.value("name", "NAME", "the job", nargs=None if name == "remove" else "?")
        _workspace_flags(command)
        if name == "report":
            _model_flags(command, "measure on N rows (default 100)")
            rows = "answered rows to measure on; default: those held out"
            command.files("--from", rows, dest="source", metavar="PATH")
            command.output("--export", "also write the report as an .html page")


def _serving_flags(parser: Parser) -> None:
    _model_flags(parser, limit=None)
    _workspace_flags(parser, json=False)
    parser.off_switch("--no-learn", "learn", "refuse feedback, and never write the notebook")


def _serve(parser: Parser) -> None:
    parser.value("--port", "N", "default 11435; 0 takes any that is free", type=count, default=11435)
    where = "default 127.0.0.1; any but loopback needs a token in REFLEXION_TOKEN"
    parser.value("--host", "ADDRESS", where, default="127.0.0.1")
    _serving_flags(parser)


def _scope_flags(parser: Parser) -> None:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--tag", metavar="NAME", help="for the tasks of this tag; default: everywhere")
    group.add_argument("--task", metavar="ID", help="for this task alone")


def _notebook(parser: Parser) -> None:
    group = parser.add_subparsers(dest="action", required=True)

    def action(name: str, help: str, *arguments: str) -> Parser:
        command = _command(group, name, help)
        _workspace_flags(command)
        for argument in arguments:
            if argument == "text":
                command.add_argument(argument, help="the new words, or - to read them from a pipe")
            else:
                command.add_argument(argument, help="a lesson's id or text, or an example's id")
        return command

    listing = action("list", "lessons, with their evidence")
    listing.add_argument("--search", metavar="WORDS", default="")
    listing.add_argument("--sort", choices=("file", "evidence"), default="file")
    listing.value("--tag", "NAME", "only those under this tag")
    listing.flag("--examples", "list the examples instead")
    listing.value("--model", "NAME", "whose evidence to show")
    adding = action("add", "add a lesson", "text")
    _scope_flags(adding)
    adding.flag("--pin", "always send it")
    action("show", "where a lesson came from, and the trials that used it", "lesson")
    action("edit", "reword a lesson", "lesson", "text")
    for name in ("remove", "pin", "unpin", "mute", "unmute"):
        action(name, f"{name} a lesson", "lesson")
    _scope_flags(action("move", "move a lesson to another scope", "lesson"))
    action("merge", "merge the second lesson into the first", "lesson", "other").add_argument("--text")
    action("undo", "undo the last change, whoever made it")
    action("redo", "redo what was undone")
    restoring = action("restore", "bring back lessons and examples that an editor saved over")
    restoring.flag("--discard", "let them go instead")
    measuring = action("measure", "rerun tasks, or a job's rows, with and without each lesson")
    measuring.files("tasks", "default: those of the last run", nargs="*", metavar="TASKS")
    measuring.value("--job", "NAME", "measure this job's lessons, on its held-out rows")
    measuring.value("--lesson", "ID", "default: every lesson in the tasks' scope", action="append")
    measuring.number("--pairs", "trials on each side (default 8)", default=8)
    _model_flags(measuring)
    exporting = action("export", "a tag's proven lessons and its examples, for another tool")
    exporting.add_argument("--tag", required=True, metavar="NAME")
    exporting.add_argument(
        "--format",
        choices=("text", "modelfile", "skill"),
        help="skill is an Agent Skills folder; default: text, unless --output is a Modelfile",
    )
    exporting.value("--examples", "N", "at most so many (default 30)", type=count)
    exporting.files("--model", "the model that a Modelfile builds on", metavar="SPEC")
    exporting.output("--output", "default: standard output; for a skill, the folder that it goes in")
    importing = action("import", "merge another notebook into this one, after showing the diff")
    importing.files("path", "the other notebook")
    importing.value("--tag", "NAME", "only what is under this tag")
    importing.flag("--apply", "merge without asking")
    tidying = action("tidy", "propose merging and retiring lessons, as a diff")
    tidying.value("--model", "NAME", "whose evidence to go by")
    tidying.flag("--apply", "accept it for learned lessons")
    tidying.flag("--mine-too", "with --apply, for pinned and hand-written ones as well")


def _runs(parser: Parser) -> None:
    group = parser.add_subparsers(dest="action", required=True)
    _workspace_flags(_command(group, "list", "every run, latest first"))
    for name, help in (
        ("show", "replay a run"),
        ("resume", "finish a run that was cut short"),
        ("export", "write a run's results"),
        ("apply", "accept the changes of a run's solved tasks"),
    ):
        command = _command(group, name, help)
        command.add_argument(
            "run", type=str if name == "apply" else positive, nargs="?", help="default: the latest"
        )
        if name == "apply":
            command.value("tasks", "TASK", "default: every solved task", nargs="*")
        _workspace_flags(command)
        if name == "export":
            command.add_argument(
                "--format", choices=("csv", "jsonl", "md", "html"), help="default: by the file's name"
            )
            command.output("--output", "default: standard output")


def _models(parser: Parser) -> None:
    group = parser.add_subparsers(dest="action", required=True)
    listing = _command(group, "list", "what is ready, and what would suit this machine")
    listing.flag("--json", "a line a model")
    pulling = _command(group, "pull", "download a model, or resume")
    pulling.add_argument("name", nargs="?", help="a profile or ollama:NAME")
    importing = _command(group, "import", "copy a GGUF, or convert a folder of Llama safetensors")
    importing.files("path", "the file or folder")
    importing.add_argument("--name", help="default: the path's last part")
    importing.add_argument("--quantisation", choices=("Q4_0", "Q4_K_M", "Q8_0", "F16"), default="Q4_0")


def build() -> Parser:
    parser = Parser(
        prog="reflexion", description="A local model that learns from its failures. With no command: the app."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    group = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    _loop_flags(_command(group, "app", "the terminal app (the default)"), json=False)
    run = _command(group, "run", "the same loop, headless")
    _loop_flags(run)
    run.flag("--apply", "accept the changes of a task that passes, without asking")
    _compare(_command(group, "compare", "strategies, models or notebooks side by side"))
    _learn(_command(group, "learn", "teach a job from rows that have their answers"))
    _ask(_command(group, "ask", "have a job answer a request, or a file of them"))
    _correct(_command(group, "correct", "give a job the right answer"))
    _apply(_command(group, "apply", "accept the changes that tools would make"))
    _jobs(_command(group, "jobs", "list, show, measure and remove jobs"))
    _serve(_command(group, "serve", "offer the jobs and tags as models, in OpenAI's and Ollama's protocols"))
    _serving_flags(_command(group, "mcp", "offer the notebook to an agent, on standard input and output"))
    _notebook(_command(group, "notebook", "curate the notebook"))
    _runs(_command(group, "runs", "the history of runs"))
    _models(_command(group, "models", "local models"))
    _command(group, "init", "start a workspace").files("folder", "default: this one", nargs="?")
    doctor = _command(group, "doctor", "check the machine, and name each fix")
    _model_flags(doctor)
    _workspace_flags(doctor, json=False)
    completion = _command(group, "completion", "print a shell's completion script")
    completion.add_argument("shell", choices=("bash", "zsh", "tcsh"))
    parser.commands = list(group.choices)
    return parser


def completion_script(shell: str) -> str:
    import shtab

    _FILE_COMPLETION.update(shtab.FILE)
    return str(shtab.complete(build(), shell))


def parse(words: list[str]) -> argparse.Namespace:
    parser = build()
    if len(words) > 1 and words[0] == "--debug" and words[1] in parser.commands:
        words = [words[1], "--debug", *words[2:]]
    first = words[0] if words else ""
    if first not in (*parser.commands, "-h", "--help", "--version"):
        may_be_a_typo = first.isalpha() and not os.path.exists(first)
        if may_be_a_typo and (close := difflib.get_close_matches(first, parser.commands, 1)):
            raise BadInput(f"'{first}' is neither a command nor a file; did you mean '{close[0]}'?")
        words = ["app", *words]
    if words in (["jobs"], ["notebook"], ["runs"], ["models"]):
        words = [first, "list"]
    args, rest = parser.parse_known_args(words)
    # argparse takes positionals in one stretch only, and people put flags between them.
    positionals = args.text if args.command in ("ask", "correct") else getattr(args, "tasks", None)
    if rest and (positionals is None or any(word.startswith("-") for word in rest)):
        raise BadInput(f"unknown argument {rest[0]}; see `reflexion {args.command} --help`")
    if positionals is not None:
        positionals += rest
    if getattr(args, "action", "") == "apply" and args.run is not None:
        # The run's number may be left out, and then the first word names a task.
        if is_count(args.run):
            args.run = int(args.run)
        else:
            args.run, args.tasks = None, [args.run, *args.tasks]
    return args
