"""What ordinary programs need works in the sandbox, and opens nothing of the user's."""

import functools
import hashlib
import io
import json
import os
import re
import socket
import subprocess
import sys
import tarfile
import zipfile
from http.server import SimpleHTTPRequestHandler
from multiprocessing.shared_memory import SharedMemory

import pytest
from fakes import Server
from sandboxes import pretend, with_all_namespaces, with_local_sockets, with_namespaces, without_namespaces
from toolchains import succeeds

from reflexion_tui.config import SandboxSettings
from reflexion_tui.consent import Consent
from reflexion_tui.sandbox.box import Sandbox, scratch

pytestmark = pytest.mark.slow

POOL = "import multiprocessing\nwith multiprocessing.Pool(2) as pool: assert pool.map(square, [3]) == [9]"
EVERYDAY = {
    "getpass": "import getpass, os, pwd\nassert getpass.getuser() and pwd.getpwuid(os.getuid())",
    "mimetypes": "import mimetypes\nassert mimetypes.guess_type('a.html')[0] == 'text/html'",
    "subprocess": "import subprocess, sys\nsubprocess.run([sys.executable, '-c', 'import json'], check=True)",
    "stderr": "import os\nassert os.system('echo hello > /dev/stderr') == 0",
    "replace": "import os, tempfile\nos.replace(tempfile.mkstemp()[1], 'kept')",
    "machine": "import os, platform, uuid\nassert platform.platform() and os.getloadavg() and uuid.uuid4()",
    "sqlite": "import sqlite3\nsqlite3.connect('a.db').execute('create table t (x)')",
    "asyncio": "import asyncio\nassert asyncio.run(asyncio.to_thread(square, 3)) == 9",
    "localhost": "import socket\nassert socket.gethostbyname('localhost') == '127.0.0.1'",
    "idle threads": "import threading\nend = threading.Event()\n"
    "for _ in range(300): threading.Thread(target=end.wait, daemon=True).start()\nend.set()",
    "copy": "import os, shutil\nopen('a', 'w').close()\nshutil.copy2('a', 'b')",
}
ISOLATED = {
    "pool": POOL,
    "spawn": POOL.replace(".Pool", ".get_context('spawn').Pool"),
    "threads": "from multiprocessing.pool import ThreadPool\nassert ThreadPool(2).map(square, [3]) == [9]",
    "executor": "from concurrent.futures import ProcessPoolExecutor\n"
    "assert ProcessPoolExecutor(2).submit(square, 3).result() == 9",
    "shared memory": "from multiprocessing.shared_memory import SharedMemory\n"
    "SharedMemory(create=True, size=8).unlink()",
    "session": "import subprocess\n"
    "subprocess.run(['timeout', '9', 'true'], start_new_session=True, check=True)",
}
PRIVATE = {
    "web server": "import http.server as h, threading, urllib.request\n"
    "server = h.HTTPServer(('localhost', 0), h.SimpleHTTPRequestHandler)\n"
    "threading.Thread(target=server.handle_request).start()\n"
    "assert urllib.request.urlopen(f'http://localhost:{server.server_port}').status == 200",
    "datagram": "import socket\nend = socket.socket(type=socket.SOCK_DGRAM)\n"
    "end.bind((socket.gethostname(), 0))\n"
    "end.sendto(b'x', end.getsockname())\nassert end.recv(1) == b'x'",
    "interfaces": "import psutil\n"
    "assert [name for name, each in psutil.net_if_stats().items() if each.isup] == ['lo']",
    "own process": "import subprocess, sys\n"
    "subprocess.run([sys.executable, '-c', 'import psutil; psutil.Process().memory_info()'], check=True)",
    "terminal": "import os, pty\nours, theirs = pty.openpty()\nos.write(theirs, b'x')\n"
    "assert os.read(ours, 1) == b'x' and os.ttyname(theirs) == '/dev/pts/0'",
    "shell on a terminal": "import pty\nassert pty.spawn(['sh', '-c', 'test -t 1 && echo > /dev/tty']) == 0",
}
MANAGER = "import multiprocessing\nwith multiprocessing.Manager() as manager: assert not manager.list()"


@pytest.fixture
async def sandbox():
    box = Sandbox(SandboxSettings(command_seconds=300), Consent().require)
    yield box
    await box.close()


@pytest.fixture(params=["candidate", "command"])
def mishap(request, sandbox):
    """Runs some lines in the sandbox, and gives what they raised."""

    async def run(lines):
        code = "def square(x): return x * x\ndef f():\n    " + lines.replace("\n", "\n    ")
        if request.param == "candidate":
            report = (await sandbox.examine(code, "f", "", ["f()"]))[-1]
            return "" if report["passed"] else str(report)
        with scratch() as folder:
            (folder / "main.py").write_text(f"{code}\nif __name__ == '__main__': f()")
            done = await sandbox.command([sys.executable, "main.py"], folder)
        return "" if done.succeeded else done.text

    return run


@pytest.mark.parametrize(
    "lines",
    [
        *(pytest.param(lines, id=name) for name, lines in EVERYDAY.items()),
        *(pytest.param(lines, id=name, marks=with_namespaces) for name, lines in ISOLATED.items()),
        *(pytest.param(lines, id=name, marks=with_all_namespaces) for name, lines in PRIVATE.items()),
        pytest.param(MANAGER, id="manager", marks=[with_namespaces, with_local_sockets]),
    ],
)
async def test_the_standard_library_works(mishap, lines):
    assert await mishap(lines) == ""


async def test_other_programs_shared_memory_is_out_of_reach(mishap):
    theirs = SharedMemory(create=True, size=8)
    try:
        assert "Error" in await mishap(f"open('/dev/shm/{theirs.name}', 'rb')")
        await mishap(f"open('/dev/shm/{theirs.name}', 'wb').write(b'ours')")
        assert bytes(theirs.buf[:8]) == bytes(8)
    finally:
        theirs.unlink()


@pytest.mark.parametrize("place", ["service", "\0reflexion-test-service"], ids=["file", "abstract"])
async def test_other_programs_local_sockets_are_out_of_reach(mishap, place):
    with scratch() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(folder / place) if place == "service" else f"{place}-{os.getpid()}")
        listener.listen()
        connect = f"import socket\nsocket.socket(socket.AF_UNIX).connect({listener.getsockname()!r})"
        assert re.search("PermissionError|ConnectionRefusedError", await mishap(connect))


@pytest.mark.parametrize("namespaces", [True, False])
async def test_other_programs_processes_and_terminals_are_out_of_reach(mishap, monkeypatch, namespaces):
    if not namespaces:
        without_namespaces(monkeypatch)
    ends = os.openpty()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as ours:
        for path in (f"/proc/{ours.pid}/environ", f"/proc/{ours.pid}/cmdline", os.ttyname(ends[1])):
            assert "Error" in await mishap(f"open({path!r}).close()")
    for end in ends:
        os.close(end)


@with_all_namespaces
@pytest.mark.skipif(not succeeds("node", "--version"), reason="Node is not installed")
async def test_node_knows_its_memory_and_serves_itself(sandbox):
    script = """
    const server = http.createServer((_, reply) => reply.end(`${process.memoryUsage().rss > 0}`));
    server.listen(0, "localhost", () => http.get(`http://localhost:${server.address().port}`, (reply) => {
      reply.on("data", (text) => console.log(`${text}`, Object.keys(os.networkInterfaces())[0]));
      reply.on("end", () => process.exit());
    }));
    """
    with scratch() as folder:
        assert (await sandbox.command(f"node -e '{script}' | cat", folder)).text == "true lo"


@with_namespaces
async def test_an_older_landlock_lets_a_pool_signal_its_own_workers_alone(mishap, monkeypatch):
    pretend(monkeypatch, "sys.modules['guest.confine']._landlock_version = lambda: 3")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as ours:
        assert await mishap(POOL) == ""
        assert "ProcessLookupError" in await mishap(f"import os\nos.kill({ours.pid}, 0)")


async def test_without_namespaces_less_works_and_nothing_opens(sandbox, monkeypatch, home):
    without_namespaces(monkeypatch)
    tests = [
        "f('socket.gethostbyname(\"localhost\")')",
        "f('socket.socket()')",
        "f('os.listdir(\"/dev/shm\")')",
        f"f('os.chmod(\"{home}\", 0o700)')",
    ]
    reports = await sandbox.examine("import os, socket\ndef f(deed): eval(deed)", "f", "", tests)
    assert [each.get("raised") for each in reports] == [None, None, *["PermissionError"] * 3]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


@pytest.mark.skipif(not succeeds("go", "version"), reason="Go is not installed")
async def test_a_go_module_finds_its_fetched_dependency(sandbox, tmp_path, monkeypatch):
    module = {"go.mod": "module example.test/two\n", "two.go": "package two\nconst Value = 2\n"}
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in module.items():
            archive.writestr(f"example.test/two@v1.0.0/{name}", text)
    release = {"v1.0.0.zip": packed.getvalue(), "v1.0.0.mod": module["go.mod"]}
    write(tmp_path / "proxy/example.test/two/@v", {**release, "v1.0.0.info": '{"Version": "v1.0.0"}'})
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "modules"))
    project = {
        "go.mod": "module mine\ngo 1.18\nrequire example.test/two v1.0.0\n",
        "main.go": 'package main\nimport "example.test/two"\nfunc main() { println(two.Value * 21) }\n',
        "check.sh": "go run .",
    }
    fetching = {"GOPROXY": (tmp_path / "proxy").as_uri(), "GOSUMDB": "off", "GOFLAGS": "-modcacherw"}
    with scratch() as folder:
        write(folder, project)
        subprocess.run(["go", "mod", "tidy"], cwd=folder, env={**os.environ, **fetching}, check=True)
        assert (await sandbox.command("sh check.sh", folder)).text == "42"


@pytest.fixture
def crate_registry(tmp_path):
    """Serves the crate `two` on loopback."""
    crate = {"Cargo.toml": '[package]\nname = "two"\nversion = "1.0.0"', "src/lib.rs": "pub const N: u8 = 2;"}
    write(tmp_path / "two-1.0.0", crate)
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        archive.add(tmp_path / "two-1.0.0", "two-1.0.0")
    checksum = hashlib.sha256(packed.getvalue()).hexdigest()
    entry = {"name": "two", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    server = Server(functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "registry"))
    index = {"config.json": json.dumps({"dl": f"{server.url}/{{crate}}.crate"}), "3/t/two": json.dumps(entry)}
    write(tmp_path / "registry", {**index, "two.crate": packed.getvalue()})
    yield f"sparse+{server.url}/"
    server.stop()


@pytest.mark.skipif(not succeeds("cargo", "--version"), reason="Cargo is not installed")
async def test_cargo_finds_its_fetched_dependency_and_no_token(
    sandbox, crate_registry, tmp_path, monkeypatch
):
    settings = (
        f'source.crates-io.replace-with = "mirror"\nsource.mirror.registry = "{crate_registry}"\n'
        'registry.token = "SECRET"\nenv.KEY = "SECRET"\n'
        'registries.work = { index = "https://me:SECRET@example.test/", token = "SECRET" }\n'
    )
    write(tmp_path / "cargo", {"config.toml": settings, "credentials.toml": 'registry.token = "SECRET"'})
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    project = {
        "Cargo.toml": '[package]\nname = "mine"\nversion = "1.0.0"\n[dependencies]\ntwo = "1"',
        "src/lib.rs": "extern crate two;\n#[test] fn it_is_two() { assert_eq!(two::N, 2) }",
    }
    with scratch() as folder:
        write(folder, project)
        subprocess.run(["cargo", "fetch"], cwd=folder, env={**os.environ, "no_proxy": "*"}, check=True)
        assert "1 passed" in (await sandbox.command("cargo test --lib", folder)).text
        read = await sandbox.command(f"cat $CARGO_HOME/*.toml {tmp_path}/cargo/*.toml", folder)
    assert "mirror" in read.output and "SECRET" not in read.text
