"""What a reward can price in a world: its events, and their objects."""

from collections.abc import Iterator, Sequence

from hierrl.experiments.settings import Setting
from hierrl.reports.tables import Table
from hierrl.rewards.events import usual_events

_MOST_OBJECTS = 12


def _rows(setting: Setting) -> Iterator[list[str]]:
    world = setting.compile_world()
    labels = world.mdp.labels
    for event in setting.scheme.available((*labels.events, *usual_events(world))):
        things = [thing for name, thing in labels.pairs if name == event]
        objects = sorted(
            {f"{event}/{x}" for x in things if x is not None}, key=lambda k: (len(k), k)
        )
        shown = ", ".join(objects[:_MOST_OBJECTS]) + ", ..." * (len(objects) > _MOST_OBJECTS)
        never = event in labels.events and not things and not (event == "goal" and setting.machine)
        yield [event, "(never happens)" if never else shown]


def event_tables(settings: Sequence[Setting]) -> list[Table]:
    """Return one for each set of settings that have the same events."""
    users: dict[tuple[tuple[str, ...], ...], list[str]] = {}
    for setting in settings:
        with setting.blamed():
            users.setdefault(tuple(map(tuple, _rows(setting))), []).append(setting.name)
    return [
        Table(f"Events of {', '.join(names)}", ["event", "objects"], rows, text_columns=2)
        for rows, names in users.items()
    ]
