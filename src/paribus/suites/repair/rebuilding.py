"""Builds a task's image again from the source as an agent changed it."""

import os
import posixpath
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from paribus.contract import Unavailable
from paribus.sandbox import BUILD_FAILED, scratch_folder
from paribus.suites.repair import images, trees
from paribus.suites.repair.changes import Changes
from paribus.suites.repair.sites import Site


class ChangesDoNotBuild(Exception):
    """The build fails with the agent's changes, and works without them."""


@contextmanager
def rebuilt(
    site: Site, tree: Path, changes: Changes, logs: Path | None
) -> Iterator[tuple[str | None, Changes]]:
    """The image to grade in, if it is a new one, and the changes that belong in it.

    What the first build made, such as a compiled program, is made again and never carried over.
    """
    environment = site.task.environment
    if not (environment and environment.rebuild and environment.context and changes.graded):
        yield None, changes
        return
    original = Path(environment.context)
    origins = _origins(site.pristine, original, environment.withheld)
    places = {name: place for name in changes.graded if (place := _place(name, origins, site))}
    carried = Changes(
        [name for name in changes.written if name in places],
        [name for name in changes.deleted if name in places],
    )
    with ExitStack() as stack:
        try:
            image = stack.enter_context(_built(site, tree, carried, places, logs))
        except Unavailable as error:
            if error.reason != BUILD_FAILED:
                raise
            # If this fails too, the agent is not to blame.
            stack.enter_context(_built(site, tree, Changes(), {}, None))
            raise ChangesDoNotBuild(str(error).partition("\n")[2] or str(error)) from None
        yield image, carried


@contextmanager
def _built(
    site: Site, tree: Path, changes: Changes, places: dict[str, str], logs: Path | None
) -> Iterator[str]:
    environment = site.task.environment
    assert environment and environment.context
    with scratch_folder() as context:
        trees.copy_tree(Path(environment.context), context, trees.is_cache_or_git)
        for name in changes.deleted:
            trees.remove(context / places[name])
        for name in changes.written:
            trees.place(tree / name, context, places[name])
        building = images.images_of(site.settings).build_temporary(
            context, **images.build_options(site.task, site.settings, logs and logs / "rebuild.log")
        )
        with building as image:
            yield image


def _origins(pristine: Path, context: Path, withheld: tuple[str, ...]) -> dict[str, str]:
    """For the workspace's files and their folders, where in the build context they came from."""
    candidates: dict[tuple[str, int], list[str]] = {}
    for name, status in trees.walk(context, lambda n: n in withheld or trees.is_cache_or_git(n)):
        if stat.S_ISREG(status.st_mode):
            candidates.setdefault((posixpath.basename(name), status.st_size), []).append(name)
    origins = {}
    for name, status in trees.walk(pristine, trees.is_cache_or_git):
        if not stat.S_ISREG(status.st_mode):
            continue
        similar = candidates.get((posixpath.basename(name), status.st_size), [])
        equal = [n for n in similar if (context / n).read_bytes() == (pristine / name).read_bytes()]
        if equal:
            origins[name] = max(
                equal, key=lambda n: (n == name, n.endswith(name), name.endswith(n))
            )
            # The test script is often copied in by itself, from somewhere else.
            if name != "test.sh":
                origins.setdefault(posixpath.dirname(name), posixpath.dirname(origins[name]))
    return origins


def _place(name: str, origins: dict[str, str], site: Site) -> str | None:
    if os.path.lexists(site.pristine / name):
        return origins.get(name) if not (site.pristine / name).is_dir() else None
    folder = posixpath.dirname(name)
    while folder and folder not in origins:
        folder = posixpath.dirname(folder)
    return posixpath.join(origins.get(folder, ""), name.removeprefix(folder).lstrip("/"))
