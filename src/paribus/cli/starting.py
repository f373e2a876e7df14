"""`paribus demo` and `paribus init`."""

import shlex
from pathlib import Path

import click

from paribus.cli.output import json_flag
from paribus.errors import InputError

_TEMPLATE = Path(__file__).parent.parent / "template"


@click.command()
@click.option("--out", type=Path, default="runs/demo", show_default=True, help="The run's folder.")
@json_flag
def demo(out: Path, as_json: bool) -> None:
    """Compare three simple caches on the built-in pairs."""
    from paribus.cli.running import run_experiment
    from paribus.experiment import Arm, Experiment

    arms = (Arm("exact_match"), Arm("lexical"), Arm("always_hit"))
    folder = shlex.quote(
        str(run_experiment(Experiment(suite="cache", arms=arms, out=out), as_json))
    )
    click.echo(
        f"\nNext:\n  paribus show {folder}\n  paribus compare {folder} --by domain\n"
        "  paribus init my-experiment",
        err=True,
    )


@click.command()
@click.argument("folder", type=Path, metavar="DIR")
def init(folder: Path) -> None:
    """Write a small experiment to start from."""
    sources = sorted(path for path in _TEMPLATE.iterdir() if path.is_file())
    if taken := [source.name for source in sources if (folder / source.name).exists()]:
        raise InputError(f"{folder} already has {', '.join(taken)}; name another folder")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for source in sources:
            (folder / source.name).write_bytes(source.read_bytes())
    except OSError as error:
        raise InputError(
            f"cannot write to {folder}: {error.strerror}; name another folder"
        ) from None
    click.echo(f"Wrote {', '.join(source.name for source in sources)} in {folder}. Run it with:")
    click.echo(f"  paribus run {shlex.quote(str(folder / 'experiment.toml'))}")
