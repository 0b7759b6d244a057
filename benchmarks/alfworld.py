"""Divides ALFWorld's games into those to measure on, to demonstrate and to develop on, a folder for each.

The games of one goal in one room are alike, so they all stay in one part, and only the first by name is
written. Each kind's goals are put in the order of their SHA-256 digests. The first two are measured, the
third is demonstrated, and the rest are for development. `alfworld-demonstrations.md` is the notebook.
"""

import argparse
import hashlib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from reflexion_tui.tasks.game.evaluator import GameTask
from reflexion_tui.tasks.loading.load import load_tasks
from reflexion_tui.tasks.loading.records import GAME_FILE

_FIRST_PARTS = ("measured", "measured", "demonstrated")


def divided(games: list[GameTask]) -> Iterator[tuple[str, GameTask]]:
    """One game for each goal, with the name of its part."""
    kinds: dict[str, dict[str, GameTask]] = defaultdict(dict)
    for game in sorted(games, key=lambda game: game.id):
        goal = game.id.partition("/")[0]
        kinds[game.tags[0]].setdefault(goal, game)
    for goals in kinds.values():
        order = sorted(goals, key=lambda goal: hashlib.sha256(goal.encode()).hexdigest())
        for place, goal in enumerate(order):
            yield _FIRST_PARTS[place] if place < len(_FIRST_PARTS) else "development", goals[goal]


def main(archive: str, folder: Path) -> None:
    games = [task for task in load_tasks([archive]) if isinstance(task, GameTask)]
    for part, game in divided(games):
        file = folder / part / game.id / GAME_FILE
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(game.options["source"])
        print(part, game.id)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", help="ALFWorld's games, as an archive or a folder")
    parser.add_argument("folder", type=Path, help="where to write the three parts")
    arguments = parser.parse_args()
    main(arguments.archive, arguments.folder)
