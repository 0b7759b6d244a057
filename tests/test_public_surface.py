"""The names that the manual shows, on which programs may rely. To drop one, give its upgrade step."""

import dataclasses
import inspect
import re

import openpyxl
import pytest
from fakes import Script, ScriptedModel, learner

from reflexion_tui import api

WORKSPACE = "--notebook --trust --debug"
STORED = f"{WORKSPACE} --json"
MODEL = "--model --url --reflector-model --judge-model --thinking --seed --parallel --limit --yes"
LOOP = (
    f"tasks {MODEL} {WORKSPACE} --strategy --max-trials --max-tokens --max-seconds --no-learn --signal "
    "--no-diagnosis --mode --repo --test --file"
)
SCOPE = "--tag --task"
COMMANDS = {
    "app": LOOP,
    "run": f"{LOOP} --json --apply",
    "compare": f"{LOOP} --json --models --notebooks --memory --retry-temperatures --seeds --transfer "
    "--export --overwrite --replay",
    "notebook list": f"{STORED} --search --sort --model --examples --tag",
    "notebook export": f"{STORED} --tag --format --examples --model --output --overwrite",
    "notebook import": f"{STORED} path --tag --apply",
    "notebook add": f"{STORED} text {SCOPE} --pin",
    "notebook edit": f"{STORED} lesson text",
    **{
        f"notebook {name}": f"{STORED} lesson"
        for name in ("show", "remove", "pin", "unpin", "mute", "unmute")
    },
    "notebook move": f"{STORED} lesson {SCOPE}",
    "notebook merge": f"{STORED} lesson other",
    "notebook undo": STORED,
    "notebook redo": STORED,
    "notebook restore": f"{STORED} --discard",
    "notebook measure": f"{STORED} tasks --pairs {MODEL}",
    "notebook tidy": f"{STORED} --model --apply --mine-too",
    "learn": f"{STORED} {MODEL} file --job --input --output --instruction --database --shape --blank "
    "--max-seconds --tools --folder",
    "apply": f"{STORED} id --discard",
    "ask": f"{STORED} text --job --model --from --to --overwrite --instruction --max-trials --apply",
    "correct": f"{STORED} text --job --model --input --id",
    "serve": f"{WORKSPACE} --port --host --model --url --parallel --no-learn",
    "mcp": f"{WORKSPACE} --model --url --no-learn",
    "jobs list": STORED,
    **{f"jobs {name}": f"{STORED} name" for name in ("show", "remove")},
    "jobs report": f"{STORED} {MODEL} name --from --export --overwrite",
    "runs list": STORED,
    **{f"runs {name}": f"{STORED} run" for name in ("show", "resume")},
    "runs apply": f"{STORED} run tasks",
    "runs export": f"{STORED} run --output --overwrite",
    "models list": "--json",
    "models pull": "name",
    "models import": "path --quantisation",
    "init": "folder",
    "doctor": f"{MODEL} {WORKSPACE}",
    "completion": "shell",
}
VERDICT = "task trial status score feedback checks opinion rules examples answer signal tokens"
FINISHED = "task solved trials tokens seconds ended_by signal kept_trial kept_passed hidden_passed answer"
SUMMARY = "tasks solved tokens seconds errors false_passes false_fails graded halted"
RUN_EVENTS = {
    "task_started": "task trial max_trials",
    "trial_started": "task trial lessons examples seed temperature",
    "verdict": VERDICT,
    "lesson": "task trial id text scope saved",
    "lesson_moved": "task trial id text scope",
    "notice": "task trial text",
    "task_finished": FINISHED,
    "summary": SUMMARY,
}
COMPARE_EVENTS = {
    "verdict": f"arm seed transfer {VERDICT}",
    "task_finished": f"arm seed transfer {FINISHED}",
    "arm": "arm transfer budget tasks solved interval by_trial tokens_per_solved seconds_per_solved errors "
    "baseline difference difference_interval won lost sentence",
    "decision": "arm rival outcome sentence transfer",
    "summary": SUMMARY,
}
LEARN_EVENTS = {
    "examples": "job shape rows unanswered added examples left_out",
    "notice": "text",
    "summary": "job rows guessed_right asked model_right ask_model_below out_of_time",
}
ASK_EVENTS = {
    "answer": "job answer outputs confidence doubtful doubt source problem trials tokens examples lessons "
    "line",
    "summary": "job rows doubtful by_model failed errors columns score",
}
REPORT_EVENTS = {
    "method": "method right rows interval tokens",
    "summary": "job right rows interval without_doubtful curve mistakes conclusions recommendation",
}
LESSON = "id text scope pinned muted learned uses passes pairs passes_with passes_without effect interval"
SETTINGS = {
    "": "format model reflector_model judge_model url notebook strategy max_trials max_tokens max_seconds "
    "reply_tokens learn seed parallel temperature retry_temperature signal mode theme languages thinking "
    "diagnose mcp",
    "engine": "context threads gpu_layers speculate timeout",
    "lessons": "max_count max_tokens review scope_cap stale_after_runs mute_after_runs window",
    "sandbox": "python test_seconds command_seconds memory_mb processes output_kb tool_seconds",
}
RESULTS = {
    api.Result: "solved answer trials tokens lessons kept_lessons failed_drafts used_lessons",
    api.Answer: "answer outputs confidence doubtful doubt problem examples lessons calls printed changes",
    api.Learned: "shape examples lessons contradictions notices",
}
METHODS = {
    "learn": "job rows input output instruction database shape blank max_seconds tools folder",
    "apply": "answer",
    "ask": "job request",
    "correct": "job request answer",
    "solve": "prompt evaluator id tags",
}
STRATEGIES = "auto reflexion paper retry feedback reflect-only self-refine"
TEMPLATE_VARIABLES = "statement context attempt feedback lessons examples opening"
RUN = ("tasks.toml", "--model", "ollama:mock", "--json")


def missing(promised, found):
    return set(promised.split()) - set(found)


def assert_events(lines, promised):
    for name, fields in promised.items():
        assert not missing(fields, next(line for line in lines if line["event"] == name)), name


@pytest.mark.parametrize("command", COMMANDS)
def test_commands_and_flags(cli, command):
    done = cli(*command.split(), "--help")
    positionals = re.findall(r"(?m)^  [^ -]", done.out.partition("options:")[0])
    flags = " ".join(re.findall(r"--\S+", COMMANDS[command]))
    assert done.status == 0 and not missing(flags, re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", done.out))
    assert len(positionals) >= len(COMMANDS[command].split()) - len(flags.split())


def test_json_events_and_listings(cli, server):
    server.script = Script(learner, "The function must work.", learner)  # a vague draft brings a notice
    assert_events(cli("run", *RUN, "--strategy", "reflexion").json, RUN_EVENTS)
    assert_events(cli("compare", *RUN, "--strategy", "auto").json, COMPARE_EVENTS)
    assert not missing(LESSON, cli("notebook", "list", "--json").json[0])
    for listing in ("runs list", "runs export", "models list"):
        assert "event" not in cli(*listing.split(), "--json").json[0], listing


def test_the_json_events_of_jobs(cli, server):
    server.script, words = Script('{"answer": "pay"}'), ("--job", "desk", *RUN[1:])
    assert_events(cli("learn", "example:helpdesk", *words).json, LEARN_EVENTS)
    assert_events(cli("ask", "--from", "example:inbox", "--to", "out.csv", *words).json, ASK_EVENTS)
    assert_events(cli("correct", "pay", "--input", "Wages?", *words).json, {"corrected": "job example"})
    assert_events(cli("jobs", "report", *words[1:]).json, REPORT_EVENTS)
    book = openpyxl.Workbook()
    for sheet in (book.active, book.create_sheet()):
        sheet.append(["message"])
        sheet.append(["Wages?"])
    book.save("two.xlsx")
    assert_events(cli("ask", "--from", "two.xlsx", "--to", "out.xlsx", *words).json, {"answer": "sheet"})


@pytest.mark.parametrize("table", SETTINGS)
async def test_settings(runtime, table):
    defaults = runtime.settings.model_dump()
    assert not missing(SETTINGS[table], defaults[table] if table else defaults)


def test_strategy_names(cli, server):
    lines = cli("compare", *RUN, "--limit", 1, "--strategy", STRATEGIES.replace(" ", ",")).json
    assert not missing(STRATEGIES, [line["arm"] for line in lines if line["event"] == "arm"])


@pytest.mark.parametrize("function", [api.solve, api.solve_async])
def test_the_python_api(function):
    inspect.signature(function).bind("?", bool, id="x", tags=["t"], workspace=".", max_trials=2)
    inspect.signature(function).bind(prompt="?", evaluator=bool)
    assert not missing("Agent Answer Learned ReflexionError Result solve solve_async", api.__all__)


@pytest.mark.parametrize("result", RESULTS)
def test_the_fields_of_its_results(result):
    assert not missing(RESULTS[result], [field.name for field in dataclasses.fields(result)])


@pytest.mark.parametrize("method", METHODS)
def test_the_methods_of_an_agent(method):
    assert not missing(METHODS[method], inspect.signature(getattr(api.Agent, method)).parameters)


@pytest.mark.parametrize(
    ("template", "strategy"), [("actor", "auto"), ("reflector", "reflexion"), ("reflection", "paper")]
)
async def test_the_variables_of_prompt_templates(play, home, template, strategy):
    (home / "prompts").mkdir()
    uses = " ".join(f"{name}={{{{ {name} }}}}" for name in TEMPLATE_VARIABLES.split())
    (home / f"prompts/{template}.j2").write_text(uses)
    run = await play(model := ScriptedModel("No."), strategy=strategy, limit=1, max_trials=2)
    assert not run.summary.errors and any("statement=Complete this" in each for each in model.prompts)


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("truth", "answer == 'yes'"),
        ("score", "float(answer == 'yes')"),
        ("pair", "answer == 'yes', 'Say yes.'"),
        ("mapping", "{'passed': answer == 'yes', 'feedback': 'Say yes.'}"),
    ],
)
def test_dotted_evaluators(cli, server, home, name, result):
    (home / f"by_{name}.py").write_text(f"class Judge:\n    def __call__(self, answer): return {result}")
    (home / "tasks.toml").write_text(f'prompt = "?"\nevaluator = "by_{name}.Judge"')
    server.script = Script("no", "yes")
    lines = cli("run", *RUN, "--trust", "--strategy", "retry").json
    assert [line["status"] for line in lines if line["event"] == "verdict"] == ["fail", "pass"]
