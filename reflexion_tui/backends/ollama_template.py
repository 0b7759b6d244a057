"""What a model's template on Ollama does with a system prompt and a reply's opening."""

import json
import re
from dataclasses import dataclass
from typing import Any, Self

Turn = dict[str, str]

# Ollama's built-in renderers stand in for a template. These leave a last assistant turn open, and
# their parsers keep the indentation that the reply then begins with.
_CONTINUING_RENDERERS = re.compile(r"qwen3.*|olmo3(\.\d+)?")
_LEAVES_LAST_OPEN = re.compile(r"not \(?(and )?\$last")
_SHOWS_SYSTEM = re.compile(r'\.System|"system"|{{-? *\.Role')
_SYSTEM_DEPENDS_ON_LAST = re.compile(r"{{[^}]*(\.System[^}]*\$last|\$last[^}]*\.System)")


@dataclass(frozen=True)
class OllamaTemplate:
    source: str  # in Go's language
    renderer: str

    @classmethod
    def of(cls, shown: dict[str, Any]) -> Self:
        named = re.search(r"(?m)^RENDERER (\S+)", shown.get("modelfile") or "")
        return cls(shown.get("template") or "", shown.get("renderer") or (named[1] if named else ""))

    @property
    def is_bare(self) -> bool:
        return not self.renderer and self.source.strip() == "{{ .Prompt }}"

    @property
    def takes_opening(self) -> bool:
        return self._continues or self._takes_messages

    def conversation(self, turns: list[Turn]) -> tuple[str, dict[str, Any]]:
        """The route, and the prompt in its form."""
        if self._drops_system and len(turns) > 1 and turns[0]["role"] == "system":
            system, first, *rest = turns
            turns = [{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest]
        if self._continues or turns[-1]["role"] != "assistant":
            return "/api/chat", {"messages": turns}
        *asked, opening = turns
        if [turn["role"] for turn in asked] not in (["system", "user"], ["user"]):
            return "/api/chat", {"messages": asked}
        # Only this route takes a template, and so a reply's opening after it; but it takes just one turn.
        texts = {turn["role"]: turn["content"] for turn in asked}
        template = self.source + "{{ " + json.dumps(opening["content"], ensure_ascii=False) + " }}"
        return "/api/generate", {
            "system": texts.get("system", ""),
            "prompt": texts["user"],
            "template": template,
        }

    @property
    def _takes_messages(self) -> bool:
        return not self.renderer and ".Messages" in self.source

    @property
    def _drops_system(self) -> bool:
        shows_prompt = self._takes_messages or (not self.renderer and ".Prompt" in self.source)
        return shows_prompt and not _SHOWS_SYSTEM.search(self.source)

    @property
    def _continues(self) -> bool:
        """Whether the model writes on from a last assistant turn, with the rest of the prompt as it was."""
        if self.renderer:
            return bool(_CONTINUING_RENDERERS.fullmatch(self.renderer))
        if self._takes_messages:  # Ollama then leaves `.Response` empty
            leaves_open = bool(_LEAVES_LAST_OPEN.search(self.source))
            return leaves_open and not _SYSTEM_DEPENDS_ON_LAST.search(self.source)
        return ".Response" in self.source
