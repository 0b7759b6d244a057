"""The packages that Go and Cargo have already fetched, without the credentials that fetched them."""

import os
import re
import sys
from pathlib import Path
from typing import Any, NamedTuple

import tomli_w

from reflexion_tui.files import read_text, read_toml

_SETTINGS_IN_HOME = "Library/Application Support" if sys.platform == "darwin" else ".config"
_GO_SETTINGS = ("GOMODCACHE", "GOPATH", "GOPRIVATE", "GONOSUMDB")
# Cargo unpacks these into its own home, which it must be able to write to.
_CARGO_DOWNLOADS = ("registry/index", "registry/cache", "git/db")
# The tables that say where packages come from and how they are built. Tokens and proxies are in others.
_CARGO_TABLES = ("source", "target", "profile", "alias")
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/@\s:]*:[^/@\s]*@|(?<=https://)[^/@\s]*@")


class Access(NamedTuple):
    read: list[str]
    environment: dict[str, str]


def go_modules(home: Path) -> Access:
    (telemetry := home / _SETTINGS_IN_HOME / "go/telemetry").mkdir(parents=True)
    (telemetry / "mode").write_text("off")  # or Go complains that it cannot start its reporter
    settings = _go_settings()
    workspace = settings.pop("GOPATH", "").split(os.pathsep)[0] or Path.home() / "go"
    cache = Path(settings.get("GOMODCACHE") or Path(workspace, "pkg/mod"))
    # The rest of `cache` holds clones, each with the address that it came from.
    read = [str(entry / "download" if entry.name == "cache" else entry) for entry in cache.glob("*")]
    return Access(read, {**settings, "GOMODCACHE": str(cache), "GOPROXY": "off"})


def _go_settings() -> dict[str, str]:
    """The environment, over what `go env -w` has saved."""
    folder = os.environ.get("XDG_CONFIG_HOME") or Path.home() / _SETTINGS_IN_HOME
    file = Path(os.environ.get("GOENV") or Path(folder, "go/env"))
    saved = dict(re.findall(r"(?m)^(\w+)=(.*)", read_text(file))) if file.is_file() else {}
    return {name: value for name in _GO_SETTINGS if (value := os.environ.get(name) or saved.get(name))}


def cargo_packages(home: Path) -> Access:
    """Makes a Cargo home within `home`, from links to the downloads and a copy of the safe settings."""
    theirs, ours = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo").absolute(), home / ".cargo"
    ours.mkdir()
    read = [theirs / part for part in _CARGO_DOWNLOADS if (theirs / part).is_dir()]
    for folder in read:
        link = ours / folder.relative_to(theirs)
        link.parent.mkdir(exist_ok=True)
        link.symlink_to(folder)
    settings = _cargo_settings(theirs)
    for source in settings.get("source", {}).values():
        for key in source.keys() & {"directory", "local-registry"}:
            read.append(theirs.parent / source[key])
            source[key] = str(read[-1])
    (ours / "config.toml").write_text(_LOGIN_IN_URL.sub("", tomli_w.dumps(settings)))
    return Access([*map(str, read)], {"CARGO_HOME": str(ours), "CARGO_NET_OFFLINE": "true"})


def _cargo_settings(cargo_home: Path) -> dict[str, Any]:
    files = [file for name in ("config", "config.toml") if (file := cargo_home / name).is_file()]
    settings = read_toml(files[0]) if files else {}
    safe = {name: settings[name] for name in _CARGO_TABLES if name in settings}
    registries = settings.get("registries", {}).items()
    safe["registries"] = {name: {"index": table["index"]} for name, table in registries if "index" in table}
    return safe
