"""Two small games that need no extra."""

import itertools
import operator
from collections.abc import Sequence

from reflexion_tui.agent.actors.stepwise import Observation

_OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv}


class Target:
    """Combine numbers, two at a time, to reach a target."""

    def __init__(self, numbers: Sequence[int] = (2, 3, 4), target: int = 14) -> None:
        if not 2 <= len(numbers) <= 8:
            raise ValueError("give from 2 to 8 numbers")
        self._numbers, self._target = [int(number) for number in numbers], int(target)

    def reset(self) -> Observation:
        rules = f"Reach {self._target}. An action such as 1 + 1 replaces two of your numbers with its result."
        return Observation(f"{rules} You have {self._hand()}.", actions=tuple(self._moves()))

    def step(self, action: str) -> Observation:
        first, second, result = self._moves()[action]
        self._numbers.remove(first)
        self._numbers.remove(second)
        self._numbers.append(result)
        miss = min((number - self._target for number in self._numbers), key=abs)
        text = f"{action} = {result}. You have {self._hand()}."
        if miss:
            text += f" The nearest is {abs(miss)} too {'high' if miss > 0 else 'low'}."
        nearness = max(1 - abs(miss) / max(abs(self._target), 1), 0)
        return Observation(
            text, nearness, len(self._numbers) == 1 or not miss, not miss, tuple(self._moves())
        )

    def _hand(self) -> str:
        return ", ".join(map(str, self._numbers))

    def _moves(self) -> dict[str, tuple[int, int, int]]:
        return {
            f"{first} {sign} {second}": (first, second, operation(first, second))
            for first, second in itertools.permutations(self._numbers, 2)
            for sign, operation in _OPERATIONS.items()
            if sign != "/" or (second and not first % second)
        }


class Farm:
    """Each place has a prize, and a danger that only one tool wards off. Nothing says so beforehand."""

    _PLACES = (
        ("cellar", "cheese", "lamp", "It is pitch dark without the lamp, and you fall down the steps."),
        ("orchard", "honey", "veil", "Without the veil the bees sting you, and you flee."),
        ("pond", "egg", "boots", "Without the boots you sink into the mud."),
    )

    def __init__(self, prize: str = "cheese") -> None:
        if prize not in (prizes := [place[1] for place in self._PLACES]):
            raise ValueError(f"the prize is one of {', '.join(prizes)}")
        self._prize, self._place = prize, "yard"
        self._home, _, self._tool, _ = self._PLACES[prizes.index(prize)]
        self._things = {"yard": [place[2] for place in self._PLACES]} | {
            place[0]: [place[1]] for place in self._PLACES
        }
        self._carried: list[str] = []

    def reset(self) -> Observation:
        return self._look(f"Take the {self._prize}, which is in the {self._home}.")

    def step(self, action: str) -> Observation:
        target = action.rpartition(" ")[2]
        if action.startswith("take"):
            self._things[self._place].remove(target)
            self._carried.append(target)
            if target == self._prize:
                return Observation(f"You have the {target}!", 1.0, done=True, won=True)
            return self._look(f"You take the {target}.")
        for place, _, tool, mishap in self._PLACES:
            if place == target and tool not in self._carried:
                return Observation(f"{mishap} The game is over.", done=True)
        self._place = target
        return self._look("")

    def _look(self, news: str) -> Observation:
        here = self._things[self._place]
        exits = [place for place in self._things if place != self._place]
        actions = (*(f"take {thing}" for thing in here), *(f"go to {place}" for place in exits))
        text = (
            f"{news} You are in the {self._place}. You see: {', '.join(here) or 'nothing'}. Paths lead to: "
            f"{', '.join(exits)}."
        )
        return Observation(
            text.strip(), ((self._tool in self._carried) + (self._place == self._home)) / 3, actions=actions
        )
