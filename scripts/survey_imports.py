"""Try to import every MiniGrid and toy-text id, and print the outcomes by family as Markdown."""

import re
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor

import gymnasium
import minigrid  # noqa: F401

from hierrl import InputError
from hierrl.experiments.config import Config

CAUSES = {
    "its draws": "refused: its draws cannot be listed",
    "max_states": "too large",
    "not installed": "refused: needs MiniGrid's `wfc` extra",
    "No such file": "refused: MiniGrid lacks their pattern files",
}


def outcome(env_id: str) -> str:
    try:
        Config({"environment": {"name": "gymnasium", "id": env_id}}).setting().compiled()
    except InputError as error:
        return next((cause for text, cause in CAUSES.items() if text in str(error)), str(error))
    return "imports"


def family(env_id: str) -> str:
    """Drop the version, and whatever follows the first word or two of the name."""
    found = re.match(
        r"BabyAI-(GoTo|PutNext|KeyCorridor|OneRoom|[A-Z][a-z]+)|MiniGrid-Dynamic-Obstacles|MiniGrid-[A-Za-z]+?(?=S\d|\d|-)|[A-Za-z]+",
        env_id,
    )
    return found[0] if found else env_id


def main() -> None:
    ids = [
        name
        for name, spec in gymnasium.registry.items()
        if re.match(r"minigrid|gymnasium\.envs\.toy_text", str(spec.entry_point))
    ]
    families: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    with ProcessPoolExecutor() as pool:
        for env_id, found in zip(ids, pool.map(outcome, ids), strict=True):
            variant = env_id.removeprefix(family(env_id)).strip("-").removesuffix("-v0")
            variant = re.sub(r"^v\d$", "the plain one", variant)
            families[family(env_id)][found].append(variant)
    print("| family | ids | outcome |\n| --- | --: | --- |")
    for name, outcomes in sorted(families.items()):
        parts = [
            what if len(outcomes) == 1 else f"{what}: {', '.join(variants)}"
            for what, variants in sorted(outcomes.items())
        ]
        print(f"| {name} | {sum(map(len, outcomes.values()))} | {'; '.join(parts)} |")


if __name__ == "__main__":
    main()
