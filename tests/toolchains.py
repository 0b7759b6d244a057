"""Skipping the tests whose toolchain is not installed."""

import functools
import shutil
import subprocess

import pytest

PROGRAMS = {"rust": "rustc", "javascript": "node", "cpp": "c++"}


@functools.cache
def succeeds(*command):
    """Finding the program is not enough: rustup's rustc exists even where no toolchain does."""
    return bool(shutil.which(command[0])) and not subprocess.run(command, capture_output=True).returncode


def needs(language, *values):
    """A parameter set that begins with a language."""
    missing = not succeeds(PROGRAMS[language], "--version")
    return pytest.param(language, *values, marks=pytest.mark.skipif(missing, reason=f"no {language} here"))
