"""`reflexion mcp`."""

import argparse
import contextlib

from reflexion_tui.cli.opening import open_runtime
from reflexion_tui.serve.mcp_server import mcp_server
from reflexion_tui.serve.service import Service


async def main(args: argparse.Namespace) -> int:
    async with open_runtime(args) as runtime:
        with contextlib.closing(Service(runtime)) as service:
            await mcp_server(service).run_stdio_async()
    return 0
