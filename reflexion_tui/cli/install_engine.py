"""Installs llama.cpp now, and again if a GPU that it cannot use has come since."""

import asyncio
import sys

from reflexion_tui.cli.main import INTERRUPTED
from reflexion_tui.cli.models import install_engine
from reflexion_tui.cli.terminal import note
from reflexion_tui.core.errors import ReflexionError


def main() -> int:
    try:
        asyncio.run(install_engine())
    except ReflexionError as error:
        note(f"reflexion: {error}")
        return error.exit_status
    except KeyboardInterrupt:
        return INTERRUPTED
    return 0


if __name__ == "__main__":
    sys.exit(main())
