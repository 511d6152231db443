"""`hierrl show`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from hierrl.cli import options as o
from hierrl.errors import InputError

MAX_PANELS = 12


def show(
    config: o.Config,
    setting: Annotated[str | None, Option(metavar="NAME", help="Show this setting alone.")] = None,
    optimal: Annotated[
        bool, Option("--optimal", help="Show the optimal policy, not the learner's.")
    ] = False,
    checkpoint: Annotated[
        int | None,
        Option(
            metavar="N", min=0, max=10**9, help="Train this long. Default: the last checkpoint."
        ),
    ] = None,
    run: Annotated[int, Option(metavar="N", min=0, max=10**9, help="Which run to show.")] = 0,
    png: Annotated[
        Path | None, Option(metavar="FILE", help="Save the paths and values: .png, .pdf or .svg.")
    ] = None,
    gif: Annotated[Path | None, Option(metavar="FILE", help="Save the episodes, animated.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="Save show.png and show.gif.")] = None,
    seed: o.Seed = None,
    changes: o.Set = None,
) -> None:
    """Draw the world, the values and the policy's path."""
    from hierrl.experiments.config import Config
    from hierrl.experiments.replay import watch
    from hierrl.files import PLOT_FORMATS, picture_format, write_bytes
    from hierrl.reports.console import saved
    from hierrl.reports.terminal_boards import print_episode

    for path, formats in ((png, PLOT_FORMATS), (gif, ("gif",))):
        if path is not None:
            picture_format(path, formats)
    read = Config(config, o.overrides(changes), seed=seed)
    names = read.names if setting is None else [setting]
    if len(names) > MAX_PANELS:
        raise InputError(f"{config} has over {MAX_PANELS} settings. Choose one with --setting.")
    if out is not None:
        png, gif = png or out / "show.png", gif or out / "show.gif"
    episodes = []
    for chosen in [read.setting(name).compiled() for name in names]:
        with chosen.blamed():
            episodes.append(watch(chosen, run, checkpoint, optimal))
        print_episode(episodes[-1])
    if png or gif:
        from hierrl.reports.pictures import episode_figure, episode_gif
        from hierrl.reports.plots import save

        if png:
            saved(save(episode_figure(episodes), png))
        if gif:
            saved(write_bytes(gif, episode_gif(episodes)))
