"""Brings the logs that a cluster's workers wrote into the run's folder."""

from pathlib import Path


def take_logs(run_folder: Path) -> dict[str, bytes]:
    """Remove the logs written since the last call, and give them by their path in the run."""
    logs = {}
    for path in sorted((run_folder / "logs").rglob("*"), reverse=True):
        if path.is_dir() and not path.is_symlink():
            path.rmdir()
            continue
        if path.is_file() and not path.is_symlink():
            logs[str(path.relative_to(run_folder))] = path.read_bytes()
        path.unlink()
    return logs


def put_logs(logs: dict[str, bytes], run_folder: Path) -> dict[str, str]:
    """Add logs to the run. Gives the new names of attempts whose number was taken."""
    renamed: dict[str, str] = {}
    for name, content in logs.items():
        if not name.startswith("logs/") or ".." in Path(name).parts:
            continue
        folder, marker, rest = name.rpartition("-attempt-1/")
        if marker:
            number = 1
            while (run_folder / f"{folder}-attempt-{number}").exists():
                number += 1
            name = renamed.setdefault(folder + marker, f"{folder}-attempt-{number}/") + rest
        (run_folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (run_folder / name).open("ab") as file:
            file.write(content)
    return renamed
