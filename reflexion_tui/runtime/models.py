"""The models that are in memory."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import AsyncIterator

from reflexion_tui.backends.registry import check_exists, is_served, open_model
from reflexion_tui.config import Settings, Workspace
from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.model import Model, Role


class LoadedModels:
    """Each loads when it is first needed. It stays until others are needed while nobody is using it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._loading = asyncio.Lock()
        self._users: Counter[str] = Counter()
        self.loaded: dict[str, Model] = {}  # by the name that --model takes

    def lacks_engine_for(self, *specs: str | None) -> bool:
        """Whether llama.cpp is to be installed first. If so, a name that does not exist is refused."""
        from reflexion_tui.backends.embedded import installing  # slow to import

        embedded = [spec for spec in specs if spec and not is_served(spec) and spec not in self.loaded]
        if not embedded or installing.is_up_to_date():
            return False
        for spec in embedded:
            check_exists(spec, self._workspace)
        return True

    @contextlib.asynccontextmanager
    async def using(self, settings: Settings) -> AsyncIterator[dict[Role, Model]]:
        if not settings.model:
            raise BadInput("no model is chosen; pass --model, or see `reflexion models list`")
        names: dict[Role, str] = {
            "actor": settings.model,
            "tester": settings.model,
            "reflector": settings.reflector_model or settings.model,
            "judge": settings.judge_model or settings.model,
        }
        self._users.update(names.values())
        try:
            async with self._loading:
                while idle := [name for name in self.loaded if not self._users[name]]:
                    await self.loaded.pop(idle[0]).close()  # two models seldom fit a laptop
                for name in names.values():
                    if name not in self.loaded:
                        self.loaded[name] = await open_model(name, settings, self._workspace)
            yield {role: self.loaded[name] for role, name in names.items()}
        finally:
            self._users.subtract(names.values())

    async def close(self) -> None:
        while self.loaded:
            await self.loaded.popitem()[1].close()
