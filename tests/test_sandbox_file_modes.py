"""A file's mode, times, owner and attributes can be changed in the scratch folder, and nowhere else."""

import os
import sys

import pytest
from sandboxes import pretend, refuse, without_namespaces
from toolchains import needs

from reflexion_tui.config import SandboxSettings
from reflexion_tui.consent import Consent
from reflexion_tui.sandbox.box import Sandbox, scratch
from reflexion_tui.sandbox.guest import abilities

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="the calls are Linux's")]

CHANGES = """
import fcntl, os, struct, sys
path = sys.argv[1]
parent, name = os.path.split(path)
folder, file = os.open(parent, os.O_PATH), os.open(path, os.O_RDONLY)
os.symlink(path, "link")
own = os.getuid(), os.getgid()
for change in (
    lambda: os.chmod(path, 0o700),
    lambda: os.chmod("link", 0o701),
    lambda: os.chmod(file, 0o702),
    lambda: os.chmod(name, 0o703, dir_fd=folder),
    lambda: os.chmod(f"/proc/self/fd/{file}", 0o704),
    lambda: os.chmod(os.path.relpath(path), 0o705),
    lambda: os.chmod(parent, 0o700),
    lambda: os.utime(path),
    lambda: os.utime(file, (1, 1)),
    lambda: os.utime(name, (2, 2), dir_fd=folder),
    lambda: os.utime(path, ns=(3, 3_000_000_007), follow_symlinks=False),
    lambda: os.chown(path, *own),
    lambda: os.chown(file, -1, own[1]),
    lambda: os.lchown(path, *own),
    lambda: os.chown(name, *own, dir_fd=folder),
):
    try:
        change()
        print("changed")
    except OSError:
        print("refused")
for change in (
    lambda: os.setxattr(path, "user.note", b"x"),
    lambda: os.setxattr(file, "user.note", b"x"),
    lambda: os.link(path, "twin") or os.chmod("twin", 0o705),
    lambda: fcntl.ioctl(file, 0x40086602, struct.pack("l", 0x80040)),  # chattr +d
):
    try:
        change()
    except OSError:
        pass
"""


@pytest.fixture(params=["as it is", "no namespaces"])
async def sandbox(request, monkeypatch):
    if request.param == "no namespaces":
        without_namespaces(monkeypatch)
    box = Sandbox(SandboxSettings(), Consent().require)
    yield box
    await box.close()


async def test_a_file_outside_stays_as_it_was_even_if_it_can_be_read(sandbox, home):
    file = home / "tasks.toml"
    before = [(each.stat().st_mode, each.stat().st_ctime_ns) for each in (file, home)]
    with scratch() as folder:
        done = await sandbox.command([sys.executable, "-c", CHANGES, str(file)], folder, read=[home])
    assert done.succeeded and set(done.output.split()) == {"refused"}
    assert [(each.stat().st_mode, each.stat().st_ctime_ns) for each in (file, home)] == before


async def test_a_file_inside_changes_as_asked(sandbox):
    with scratch() as folder:
        (file := folder / "own").touch()
        done = await sandbox.command([sys.executable, "-c", CHANGES, str(file)], folder)
        assert done.succeeded and set(done.output.split()) == {"changed"}
        assert (file.stat().st_mode & 0o777, file.stat().st_mtime_ns) == (0o705, 3_000_000_007)


async def test_everyday_commands_work(sandbox):
    line = (
        "echo 'echo ran' > a; chmod +x a; touch -d 2001-02-03 a; mkdir d; cp -a a d/b;"
        "ln -s b d/c; touch -h d/c;"
        "tar cf t d; rm -r d; tar xf t; install -m 755 a e; sed -i s/ran/also/ e; d/c; ./e; date -r d/b +%F;"
        "chmod 600 missing 2>&1 | grep -c 'No such'"
    )
    with scratch() as folder:
        assert (await sandbox.command(line, folder)).text.split() == ["ran", "also", "2001-02-03", "1"]


async def test_a_candidate_can_copy_its_files_and_cannot_change_the_users(sandbox, home):
    deeds = [
        "shutil.copy2(tempfile.mkstemp()[1], 'b')",
        f"os.utime({str(home)!r})",
        f"os.chmod({str(home / 'tasks.toml')!r}, 0o666)",
    ]
    tests = [f"f({deed!r})" for deed in deeds]
    reports = await sandbox.examine("import os, shutil, tempfile\ndef f(deed): eval(deed)", "f", "", tests)
    assert [each["passed"] for each in reports] == [True, True, False, False]


@pytest.mark.parametrize(
    ("language", "line"),
    [
        needs("cpp", "echo 'int main() {}' > m.cpp && c++ m.cpp -o m && ./m"),
        needs("rust", "echo 'fn main() {}' > m.rs && rustc m.rs && ./m"),
        needs("javascript", """touch a && node -e 'fs.promises.cp("a", "b", {preserveTimestamps: true})'"""),
    ],
)
async def test_a_toolchain_works(sandbox, language, line):
    with scratch() as folder:
        done = await sandbox.command(line, folder)
    assert done.succeeded, done.text


async def test_where_the_supervisor_cannot_listen_every_change_is_refused(monkeypatch, home):
    without_namespaces(monkeypatch)
    refuse(monkeypatch, "metadata", "hand_over")
    pretend(monkeypatch, "sys.modules['guest.confine']._landlock_version = lambda: 2")
    box, before = Sandbox(SandboxSettings(), Consent().require), os.stat(home)
    with scratch() as folder:
        assert not (await box.command(f"touch {home} || chmod 700 {home}", folder)).succeeded
    assert await box.lacks() == abilities.ALL
    await box.close()
    assert os.stat(home) == before


def test_doctor_says_what_holds_without_namespaces(cli, server, monkeypatch):
    without_namespaces(monkeypatch)
    said = " ".join(cli("doctor", "--model", "ollama:mock").out.split())
    holds, _, denied = said.partition("; is denied ")
    assert "outside its folder, even by chmod or utime" in holds and abilities.FILE_MODES in holds
    assert abilities.LOOPBACK in denied


async def test_clearing_a_locked_folder_away_follows_no_link(sandbox, home):
    (file := home / "tasks.toml").chmod(0o644)
    with scratch() as folder:
        line = f"for d in locked $HOME/locked; do mkdir $d; ln -s {file} $d/link; chmod 500 $d; done"
        assert (await sandbox.command(line, folder)).succeeded
    assert file.stat().st_mode & 0o777 == 0o644 and not folder.parent.exists()
