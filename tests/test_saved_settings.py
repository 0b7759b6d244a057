"""Saving one setting leaves the rest of reflexion.toml as it was written."""

import pytest
from fakes import refused

NEW = 'model = "new"\n'


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Model  =  'old'  # mine\n", "Model  =  'new'  # mine\n"),
        ('"model" = """\nold"""\n', '"model" = "new"\n'),
        (
            "# Top\nseed = 1 # why\n\n# Small\n[engine]\n",
            f"# Top\nseed = 1 # why\n{NEW}\n# Small\n[engine]\n",
        ),
        ("# Small\n[engine]\nthreads = 1\n", f"{NEW}# Small\n[engine]\nthreads = 1\n"),
        ("engine.threads = 1\nlearn = true", f"engine.threads = 1\nlearn = true\n{NEW}"),
        ("engine = { threads = 1 }\n", f"engine = {{ threads = 1 }}\n{NEW}"),
        ("theme = '''\n[a]\nmodel = 'x'\n'''\n", f"theme = '''\n[a]\nmodel = 'x'\n'''\n{NEW}"),
        ("# Größe\r\nseed = 1\r\n", '# Größe\r\nseed = 1\r\nmodel = "new"\r\n'),
    ],
)
async def test_only_the_one_value_changes(runtime, home, before, after):
    (path := home / "reflexion.toml").write_bytes(before.encode())
    runtime.remember("model", "new")
    assert path.read_bytes().decode() == after and runtime.workspace.settings().model == "new"


async def test_a_broken_file_is_left_alone(runtime, home):
    (home / "reflexion.toml").write_text("seed = ")
    with refused("not valid"):
        runtime.remember("model", "new")
    assert (home / "reflexion.toml").read_text() == "seed = "
