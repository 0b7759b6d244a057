"""The models that are in memory."""

import asyncio

from reflexion_tui.backends.registry import open_model
from reflexion_tui.config import Settings, Workspace
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.model import Model, Role


class LoadedModels:
    """Each loads when it is first needed, and stays until other settings need others."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._loading = asyncio.Lock()
        self.loaded: dict[str, Model] = {}  # by the name that --model takes

    async def by_role(self, settings: Settings) -> dict[Role, Model]:
        if not settings.model:
            raise BadInput("no model is chosen; pass --model, or see `reflexion models list`")
        specs: dict[Role, str] = {
            "actor": settings.model,
            "tester": settings.model,
            "reflector": settings.reflector_model or settings.model,
            "judge": settings.judge_model or settings.model,
        }
        async with self._loading:
            for spec in self.loaded.keys() - specs.values():  # two models seldom fit a laptop
                await self.loaded.pop(spec).close()
            for spec in specs.values():
                if spec not in self.loaded:
                    self.loaded[spec] = await open_model(spec, settings, self._workspace)
        return {role: self.loaded[spec] for role, spec in specs.items()}

    async def close(self) -> None:
        while self.loaded:
            await self.loaded.popitem()[1].close()
