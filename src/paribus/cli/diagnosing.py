"""`paribus doctor`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import click

from paribus.cli.output import json_flag, print_blocks, print_json
from paribus.errors import InputError

if TYPE_CHECKING:
    from paribus.reports.document import Block
    from paribus.sandbox.diagnosis import Diagnosis


@click.command()
@click.option("--image", metavar="NAME", help="Try Podman and Docker on this local image.")
@json_flag
def doctor(image: str | None, as_json: bool) -> None:
    """Say what works on this machine, and how to install the rest."""
    import msgspec

    from paribus.contract import Unavailable
    from paribus.sandbox.diagnosis import diagnose
    from paribus.sandbox.images import BASE_IMAGE_FOLDER

    try:
        found = diagnose(image)
    except Unavailable as error:
        raise InputError(str(error)) from error
    if as_json:
        print_json(msgspec.structs.asdict(found) | {"base_image_folder": str(BASE_IMAGE_FOLDER)})
    else:
        print_blocks(_document(found))
        click.echo(f"\nThe base image's Dockerfile is in {BASE_IMAGE_FOLDER}")


def _document(found: "Diagnosis") -> Iterator["Block"]:
    from paribus.reports.document import Table

    groups = {
        "Sandboxes": found.sandboxes,
        "Toolchains": found.toolchains,
        "Agent CLIs": found.agents,
        "Extras": found.extras,
    }
    for title, checks in groups.items():
        rows = [
            (one.name, "yes" if one.ok else "no", "; ".join(filter(None, (one.detail, one.remedy))))
            for one in checks
        ]
        yield Table(title, ("", "", ""), rows, text_columns=3)
