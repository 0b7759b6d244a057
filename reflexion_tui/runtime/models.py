"""The models that are in memory."""

import asyncio

from reflexion_tui.backends.registry import fit_together, open_model
from reflexion_tui.config import Settings, Workspace
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.model import Model, Role


class LoadedModels:
    """Each loads when it is first needed, and stays until other settings need others."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._loading = asyncio.Lock()
        self.loaded: dict[str, Model] = {}  # by the name that --model takes
        self.take_turns = False  # the actor's model and the reflector's do not fit in memory together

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
            if specs["reflector"] == specs["actor"]:
                self.take_turns = False
            elif not {specs["actor"], specs["reflector"]} <= self.loaded.keys():
                await self._open_pair(specs["actor"], specs["reflector"], settings)
            for spec in specs.values():
                if spec not in self.loaded:
                    self.loaded[spec] = await open_model(spec, settings, self._workspace)
        return {role: self.loaded[spec] for role, spec in specs.items()}

    async def _open_pair(self, actor: str, reflector: str, settings: Settings) -> None:
        """A reflector that must take turns is loaded once, to see that it works, and then makes room."""
        at_hand = self.loaded.keys() & {actor, reflector}
        self.take_turns = not fit_together(actor, reflector, at_hand, self._workspace)
        if self.take_turns:
            for spec in at_hand:
                await self.loaded.pop(spec).close()
            self.loaded[reflector] = await open_model(reflector, settings, self._workspace)
            await self.loaded[reflector].close()

    async def close(self) -> None:
        while self.loaded:
            await self.loaded.popitem()[1].close()
