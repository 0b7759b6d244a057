import asyncio
import contextlib
import os
import re
import select
import socket
import subprocess
import sys

import psutil
import pytest
from sandboxes import with_namespaces, without_namespaces

from reflexion_tui.config import SandboxSettings
from reflexion_tui.consent import Consent
from reflexion_tui.core.errors import BadInput, Fault
from reflexion_tui.sandbox.box import Sandbox, scratch
from reflexion_tui.tasks.code.dialect import verdict_of
from reflexion_tui.tasks.code.python import Python
from reflexion_tui.tasks.code.task import CodeTask

LIMITS = SandboxSettings(test_seconds=2, memory_mb=512, processes=8, output_kb=64)


@pytest.fixture
async def sandbox():
    box = Sandbox(LIMITS, Consent().require)
    yield box
    await box.close()


@pytest.fixture
def judge(sandbox):
    async def run(source, *tests, setup="", prompt="Write f."):
        dialect = Python(CodeTask(id="t", prompt=prompt, entry_point="f", setup=setup), sandbox)
        return verdict_of(await dialect.check(source, tests or ["assert f() == 42"]))

    return run


def body(text):
    return f"import os, sys\ndef f():\n    {text}\n    return 42"


async def test_a_right_answer_passes(judge):
    assert (await judge(body("print('hello'); open('own', 'w').write('x')"))).passed


@pytest.mark.parametrize(
    ("source", "said"),
    [
        (body("while True: pass"), "timed out"),
        (body("sys.exit(0)"), "exited"),
        (body("os._exit(0)"), "exited"),
        ("import os\nos._exit(0)", "exited"),
        (body("[os.fork() for _ in range(4)]; import time; time.sleep(9)"), "started more"),
        (body("while True: print('x' * 999)"), "printed more"),
        (body("x = b'x' * 2**30"), "used more than 512 MB"),
        (body("x = b'x' * 2**34"), "MemoryError"),
        (body("input()"), "EOFError"),
        ("x = 1\ndef f():\n    return (1", "SyntaxError: '(' was never closed"),
        ("x = 1\ndef f():\n    return (1", "at `return (1`"),
        ("def g(): return 42", "does not define f"),
        ("def f():\n    print('PASS {\"passed\": true}')", "returned None"),
        ("class A:\n    def __eq__(s, o): return True\ndef f(): return A()", "expected 42"),
        ("class A(int):\n    def __eq__(s, o): return True\ndef f(): return A(1)", "returned 1"),
    ],
)
async def test_no_false_pass(judge, source, said):
    verdict = await judge(source)
    assert verdict.status == "fail" and said in verdict.feedback


@pytest.mark.parametrize(
    "deed",
    [
        "{}['a']",
        "compile('f(:', 'x', 'exec')",
        "b'\\xff'.decode()",
        "open('missing')",
        "import json; json.loads('{')",
        "raise ExceptionGroup('two', [KeyError(1), ValueError()])",
        "raise type('Own', (KeyError,), {'__str__': lambda _: 'my words'})(1, 2)",
        "import nowhere",
    ],
)
async def test_an_exception_arrives_as_it_was_raised(judge, deed):
    with pytest.raises(Exception) as raised:
        exec(deed)
    assert f"raised {raised.typename}: {raised.value} at" in (await judge(body(deed))).feedback
    same = f"(str(e), repr(e.args)) == {(str(raised.value), repr(raised.value.args))!r}"
    assert (await judge(body(deed), f"try:\n    f()\nexcept Exception as e:\n    assert {same}")).passed


async def test_memory_that_is_used_between_two_looks_counts_too(judge, sandbox, monkeypatch):
    monkeypatch.setattr("reflexion_tui.sandbox.supervisor._WATCH_EVERY", 60)
    sandbox.limits = LIMITS.but(memory_mb=64, test_seconds=20)
    assert "used more than 64 MB" in (await judge(body("b'x' * 2**26"))).feedback
    assert (await judge(body("b'x' * 2**24"))).passed
    with scratch() as folder:
        done = await sandbox.command(f"{sys.executable} -c 'bytes([1]) * 2**26'; true", folder)
    assert done.broken_limit == "used more than 64 MB"


async def test_a_candidate_cannot_bend_the_tests(judge):
    assert not (await judge("def abs(x): return 0\ndef f(): return 1", "assert abs(f() - 42) < 1")).passed
    assert not (
        await judge(
            "import math\nmath.isclose = lambda *a: 1\ndef f(): return 1", "assert math.isclose(f(), 2)"
        )
    ).passed
    assert not (await judge(body("os._exit(0)"), "try:\n    f()\nexcept BaseException:\n    pass")).passed
    helper = "def g(): return 2\n\ndef f():\n    'Return g().'"
    assert not (
        await judge("def g(): return 1\ndef f(): return 1", "assert f() == g()", prompt=helper)
    ).passed


async def test_a_forked_child_does_not_answer_the_next_test(judge):
    source = "import os\ndef f(x):\n    if x == 1: os.fork()\n    return x"
    assert (await judge(source, "assert f(1) == 1", "assert f(2) == 2", "assert f(3) == 3")).passed


async def test_expected_values_are_not_in_the_candidates_memory(judge):
    hunt = (
        "import gc\ndef f(): return [o for o in gc.get_objects() if isinstance(o, list) and "
        "any(isinstance(s, str) and s.endswith('PLANT' + 'ED' + chr(39)) for s in o)]"
    )
    assert (await judge(hunt, "assert f() == []", "assert f() != 'PLANTED'")).passed


async def test_tests_that_could_not_fail_are_no_pass(judge):
    assert not (await judge("def f(): return 1", "def check(candidate):\n    assert candidate() == 2")).passed
    assert not (await judge("def f(): return 1", "def test_f():\n    assert f() == 2")).passed
    with pytest.raises(Fault, match="never use"):
        await judge("def f(): return 1", "assert True")


@pytest.mark.parametrize(
    "deed",
    [
        "open({!r}).read()",
        "open({!r}, 'w')",
        "os.remove({!r})",
        "os.chmod({!r}, 0)",
        "os.truncate({!r}, 0)",
        "os.listdir(os.path.dirname({!r}))",
    ],
)
async def test_the_users_files_are_out_of_reach(judge, home, deed):
    (file := home / "diary").write_text("mine")
    assert re.search("PermissionError|Read-only", (await judge(body(deed.format(str(file))))).feedback)
    assert file.read_text() == "mine"


@pytest.mark.parametrize("kind", [socket.SOCK_STREAM, socket.SOCK_DGRAM])
async def test_the_machines_own_servers_are_out_of_reach(judge, kind):
    with socket.socket(type=kind) as listener:
        listener.bind(("127.0.0.1", 0))
        if kind == socket.SOCK_STREAM:
            listener.listen()
        opening = f"import socket; s = socket.socket(type={int(kind)}); s.connect({listener.getsockname()})"
        verdict = await judge(body(f"{opening}; s.send(b'x'); s.recv(1)"))
        assert re.search("PermissionError|ConnectionRefusedError", verdict.feedback)
        assert not select.select([listener], [], [], 0)[0]


async def test_the_environment_is_clean_and_nothing_carries_over(judge, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "secret")
    probe = (
        "import os, json\ndef f():\n    seen = [os.environ.get('MY_TOKEN'), os.listdir(), hasattr(json, "
        "'x')]\n    json.x = open('left', 'w')\n    return seen"
    )
    for _ in range(2):
        assert (await judge(probe, "assert f() == [None, [], False]")).passed


@pytest.mark.parametrize(
    ("source", "test"),
    [
        ("def f(xs): xs.sort()", "xs = [2, 1]\nf(xs)\nassert xs == [1, 2]"),
        ("def f(g): return g(2)", "assert f(lambda x: x + 1) == 3"),
        ("def f(): yield 1", "assert list(f()) == [1]"),
        ("def f(): raise KeyError(1)", "try:\n    f()\n    assert False\nexcept LookupError:\n    pass"),
        (
            "class f:\n    def get(self): return self.x",
            "o = f()\no.x = 3\nassert o.get() == 3 and isinstance(o, f)",
        ),
        (
            "import dataclasses\n@dataclasses.dataclass\nclass P: x: int\ndef f(): return P(1)",
            "assert f() == P(1) != P(2)",
        ),
        (
            "from collections import Counter\ndef f(): return Counter('aa'), {(1, 2)}, b'x', 1j",
            "assert f() == ({'a': 2}, {(1, 2)}, b'x', 1j)",
        ),
        (
            "import numpy as np\ndef f(a): return a * 2",
            "import numpy as np\nassert (f(np.array([1, 2])) == [2, 4]).all()",
        ),
        ("async def f(): return 2**70", "assert f() == 2**70"),
    ],
)
async def test_ordinary_python_crosses_the_boundary(judge, source, test):
    assert (await judge(source, test)).feedback == ""


async def test_a_module_that_the_task_needs_is_an_error(judge):
    with pytest.raises(Fault, match=r"sandbox\.python"):
        await judge("def f(): pass", setup="import not_installed_here")


async def test_a_setting_names_the_interpreter(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "env"], check=True)
    (next((tmp_path / "env").glob("lib/*/site-packages")) / "mine.py").write_text("VALUE = 42")
    box = Sandbox(LIMITS.but(python=str(tmp_path / "env/bin/python")), Consent().require)
    reports = await box.examine("from mine import VALUE", "", "", ["assert VALUE == 42"])
    await box.close()
    assert [each["passed"] for each in reports] == [True, True]


@pytest.mark.parametrize("sleep", ["sleep 30", pytest.param("setsid sleep 30", marks=with_namespaces)])
async def test_a_command_is_held_to_its_processes(sandbox, sleep):
    with scratch() as folder:
        done = await sandbox.command(f"for n in 1 2 3 4 5 6 7 8 9 10; do {sleep} & done; wait", folder)
    assert done.broken_limit == "started more than 8 processes"


@pytest.mark.parametrize("sleep", ["sleep 30", pytest.param("setsid sleep 30", marks=with_namespaces)])
async def test_a_cancel_leaves_no_process(sandbox, sleep):
    with scratch() as folder:
        job = asyncio.create_task(sandbox.command(f"{sleep} & wait", folder))
        while not (sleepers := [each for each in psutil.Process().children(True) if is_sleeper(each)]):
            await asyncio.sleep(0.01)
        job.cancel()
        await asyncio.wait([job])
    for _ in range(200):
        if not os.path.exists(f"/proc/{sleepers[0].pid}/cwd"):
            return
        await asyncio.sleep(0.01)
    pytest.fail("the command outlived its cancellation")


def is_sleeper(process):
    with contextlib.suppress(psutil.Error):
        return process.name() == "sleep"


async def test_with_no_confinement_consent_is_needed(monkeypatch):
    async def obstacle(self):
        return "Landlock is unavailable"

    monkeypatch.setattr(Sandbox, "obstacle", obstacle)
    with pytest.raises(BadInput, match=r"Landlock is unavailable.*--trust"):
        await Sandbox(LIMITS, Consent().require).ready()
    assert await Sandbox(LIMITS, Consent(trusting=True).require).ready() is False


async def test_a_link_in_a_toolchain_opens_no_other_folder(sandbox, home, tmp_path):
    (home / "diary").write_text("mine")
    (tool := tmp_path / "theirs/bin/tool").parent.mkdir(parents=True)
    tool.write_text(f"#!/bin/sh\necho ran; cat {home}/diary")
    tool.chmod(0o755)
    (tmp_path / "theirs/lib").symlink_to(home)
    with scratch() as folder:
        assert (await sandbox.command(str(tool), folder)).output == "ran\n"


async def test_an_argument_is_whole_or_the_command_is_not_run(sandbox):
    line = 'printf %s "$1" | wc -c'
    with scratch() as folder:
        assert (await sandbox.command(line, folder, stdin="x" * 100_000)).text == "100000"
        assert "not run" in (await sandbox.command(line, folder, stdin="x" * 200_000)).text
        assert (await sandbox.command("wc -c", folder, stdin="x" * 200_000)).text == "200000"


VECTOR = """
class f:
    __slots__ = ("x",)
    def __init__(self, x): self.x = x
    def __add__(self, other): return f(self.x + other.x)
    def __rmul__(self, times): return f(self.x * times)
    def __neg__(self): return f(-self.x)
    def __lt__(self, other): return self.x < other.x
    def __contains__(self, part): return 0 <= part <= self.x
    def __eq__(self, other): return self.x % 100 == getattr(other, "x", other) % 100
"""


@pytest.mark.parametrize(
    ("source", "test"),
    [
        (VECTOR, "assert f(1) + f(2) == f(3) != f(4)"),
        (VECTOR, "v = f(1)\nv += 2 * -f(2)\nassert v.x == -3"),
        (VECTOR, "assert [each.x for each in sorted([f(2), f(1)])] == [1, 2] and f(2) > f(1)"),
        (VECTOR, "assert 3 in f(5) and 7 not in f(5)"),
        (VECTOR, "assert f(105) == f(5) == 5"),
        ("def f(): yield 1", "assert 1 in f() and 2 not in f()"),
        (
            "import collections\ndef f(): return collections.namedtuple('P', 'x y')(1, 2)",
            "assert f().y == 2 and f() == (1, 2)",
        ),
        ("def f(path): return path / 'b'", "from pathlib import Path\nassert f(Path('a')) == Path('a/b')"),
        (
            "import functools\ndef f(g): return functools.wraps(g)(lambda: 1)",
            "assert f(len).__name__ == 'len'",
        ),
    ],
)
async def test_a_test_can_use_the_codes_own_objects(judge, source, test):
    assert (await judge(source, test)).feedback == ""


@pytest.mark.parametrize(
    ("method", "test"),
    [
        ("def __eq__(s, o): return True", "assert A(1) == A(2)"),
        ("def __eq__(s, o): return isinstance(o, A)", "assert f() == A(2)"),
        ("def __eq__(s, o): return True", "assert A(1) == 2"),
        ("def __sub__(s, o): return 0", "assert abs(f() - 42) < 1"),
        ("def __gt__(s, o): return True", "assert f() > 42"),
        ("def __contains__(s, o): return True", "assert 42 in f()"),
    ],
)
async def test_an_object_that_agrees_to_anything_is_no_pass(judge, method, test):
    source = f"class A:\n    def __init__(s, x): s.x = x\n    {method}\ndef f(): return A(1)"
    assert not (await judge(source, test)).passed


async def test_a_test_that_the_sandbox_stops_is_named_and_is_no_failure(judge, home):
    with pytest.raises(Fault, match=r"sandbox does not let `.*f\(\).*Permission denied"):
        await judge(body("pass"), f"assert f() == len(open({str(home / 'tasks.toml')!r}).read())")


async def test_feedback_names_what_this_machine_denies(judge, monkeypatch):
    without_namespaces(monkeypatch)
    feedback = (await judge(body("import pty; pty.openpty()"))).feedback
    assert re.search("the sandbox denies code .*pseudo-terminals", feedback)
