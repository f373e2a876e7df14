"""Gets a task ready, once in a run: its image, and the pristine workspace of its trials."""

import hashlib
import pkgutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from paribus.contract import Unavailable
from paribus.sandbox import Spec, open_sandbox, sandbox_session, scratch_folder
from paribus.suites.repair import images, leaks, trees
from paribus.suites.repair.git import GitError, copy_history
from paribus.suites.repair.once import made_once
from paribus.suites.repair.settings import Settings
from paribus.suites.repair.task import Task


class Prepared(Struct, frozen=True):
    """`withheld` says what was kept from the agent because it holds a sealed file.

    `stale` are the paths of the image's working folder that each container must lose.
    """

    image: str | None = None
    workdir: str | None = None
    stale: tuple[str, ...] = ()
    withheld: tuple[str, ...] = ()
    failure: tuple[str, str] | None = None


@dataclass(frozen=True)
class Site:
    """A task that is ready to run. `folder` is shared by its trials."""

    task: Task
    settings: Settings
    folder: Path
    prepared: Prepared
    hidden: tuple[Path, ...]

    @property
    def pristine(self) -> Path:
        return self.folder / "pristine"

    @property
    def overlay(self) -> Path:
        """What a container's working folder lacks to be pristine."""
        return self.folder / "overlay"


@contextmanager
def shared_folder() -> Iterator[Path]:
    """Where a run keeps its prepared tasks. Around it, what dead runs left is cleared away."""
    with sandbox_session(), scratch_folder() as folder:
        yield folder


def prepare_site(
    task: Task,
    settings: Settings,
    shared: Path,
    log: Path | None = None,
    hidden: tuple[Path, ...] = (),
) -> Site:
    """Raises `Unavailable`; a task that cannot be built is tried only once for each `shared`."""
    folder = shared / hashlib.sha256(f"{task.id}\0{task.digest}".encode()).hexdigest()[:24]

    def prepare() -> Prepared:
        trees.remove(folder)
        folder.mkdir()
        try:
            return _prepare(task, settings, folder, log)
        except Unavailable as error:
            return Prepared(failure=(str(error), error.reason))

    prepared = made_once(folder.with_suffix(".json"), Prepared, prepare)
    if prepared.failure:
        raise Unavailable(*prepared.failure)
    own = (Path(task.folder),) if task.folder else ()
    return Site(task, settings, folder, prepared, (*own, *hidden))


def _prepare(task: Task, settings: Settings, folder: Path, log: Path | None) -> Prepared:
    image = images.image_for(task, settings, log)
    from_image, pristine, overlay = folder / "image", folder / "pristine", folder / "overlay"
    from_image.mkdir()
    workdir = _look_inside(task, settings, image, from_image)
    layers = [Path(task.workspace)] if task.workspace else []
    if task.builder:
        layers.append(folder / "built")
        layers[-1].mkdir()
        pkgutil.resolve_name(task.builder)(task, layers[-1], settings)
    trees.copy_tree(from_image, pristine, trees.is_cache_or_git)
    overlay.mkdir()
    for layer in layers:
        for target in (pristine, overlay) if image else (pristine,):
            trees.copy_tree(layer, target, trees.is_cache_or_git)
    secrets = leaks.secret_files(task, pristine)
    copies = leaks.copies_of(secrets, pristine)
    for name in copies:
        trees.remove(pristine / name)
        trees.remove(overlay / name)
    withheld = [f"{name} is a copy of the sealed {path.name}" for name, path in copies.items()]
    withheld += _hand_on_history([*reversed(layers), from_image], pristine, secrets)
    if image and (pristine / ".git").is_dir():
        trees.copy_tree(pristine / ".git", overlay / ".git")
    entries = trees.walk(from_image, lambda name: "/.git/" in f"/{name}")
    stale = [name for name, _ in entries if name in copies or name.split("/")[-1] == ".git"]
    trees.remove(from_image)
    return Prepared(image, workdir, tuple(stale), tuple(withheld))


def _look_inside(task: Task, settings: Settings, image: str | None, target: Path) -> str | None:
    """Check the toolchain, copy out an image's working folder, and say where that is."""
    if not (image or task.requires):
        return None
    workdir = task.environment.workdir if task.environment else None
    spec = Spec(image=image, workdir=workdir, programs=() if image else task.requires)
    with open_sandbox(settings.sandbox, spec) as box:
        if missing := box.missing(task.requires):
            place = f"the image {image}" if image else "this machine"
            raise Unavailable(
                f"{task.id} needs {' and '.join(missing)}; install that on {place}",
                "toolchain_missing",
            )
        if not image:
            return None
        if task.workspace and (box.workdir == "/" or not task.environment):
            return "/workspace"
        if box.workdir != "/":
            box.copy_out(".", target)
        return box.workdir


def _hand_on_history(sources: list[Path], pristine: Path, secrets: list[Path]) -> list[str]:
    source = next((folder for folder in sources if (folder / ".git").exists()), None)
    try:
        found = copy_history(source, pristine, secrets) if source else []
    except GitError as error:
        raise Unavailable(
            f"the task's git history cannot be read: {error}", "bad_history"
        ) from None
    return [f"the git history holds the sealed {path.name}" for path in found]
