"""Which image a task runs in."""

from pathlib import Path
from typing import Any

from paribus.contract import Unavailable
from paribus.sandbox import IMAGE_MISSING, Images
from paribus.suites.repair.settings import Settings
from paribus.suites.repair.task import Task


def images_of(settings: Settings) -> Images:
    return Images(settings.sandbox, settings.base_image, settings.image_map, settings.pull)


def image_for(task: Task, settings: Settings, log: Path | None) -> str | None:
    """Build or find it. None is for a task that runs on the host's toolchains."""
    environment = task.environment
    if not settings.uses_containers:
        if environment:
            raise Unavailable(
                f"{task.id} runs in a container image; use --option sandbox=podman or docker",
                "needs_container",
            )
        return None
    if environment and environment.context and not environment.image:
        options = build_options(task, settings, log)
        return images_of(settings).build(Path(environment.context), **options)
    name = environment.image if environment else settings.base_image
    if name is None:
        raise Unavailable(
            f"{task.id} has no Dockerfile; name an image with --option base_image=IMAGE",
            IMAGE_MISSING,
        )
    return images_of(settings).require(name)


def build_options(task: Task, settings: Settings, log: Path | None) -> dict[str, Any]:
    """What a task's first build and its rebuilds have in common."""
    environment = task.environment
    assert environment and environment.dockerfile
    return {
        "dockerfile": Path(environment.dockerfile),
        "exclude": environment.withheld,
        "seconds": settings.build_seconds(task),
        "log": log,
    }
