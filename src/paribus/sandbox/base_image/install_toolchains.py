"""Runs while the base image is built: installs conda-forge packages, given a folder and specs."""

import asyncio
import os
import sys
from importlib import import_module


async def install(folder: str, *specs: str) -> None:
    rattler = import_module("rattler")
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=machine)
    await rattler.install(records, folder, show_progress=False)
    # The library's threads can crash the interpreter as it shuts down.
    os._exit(0)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
