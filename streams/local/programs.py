"""Installs Redis, Java and Kafka into the user's cache directory, once."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import platformdirs
from filelock import FileLock
from rich.console import Console
from rich.progress import track
from xxhash import xxh32_hexdigest

from models.errors import ServiceError

_PACKAGES = ["redis-server 8.*", "openjdk 21.*"]
_JAR_LIST = files(__package__).joinpath("kafka-jars.txt").read_text()
_JARS = [line.split() for line in _JAR_LIST.splitlines() if not line.startswith("#")]

_console = Console(stderr=True)


class Programs(NamedTuple):
    redis_server: Path
    java: Path
    classpath: str


def installed() -> Programs:
    cache = platformdirs.user_cache_path("trodden", ensure_exists=True)
    packages = cache / f"packages-{xxh32_hexdigest(' '.join(_PACKAGES).encode())}"
    jars = cache / f"kafka-{xxh32_hexdigest(_JAR_LIST.encode())}"
    with FileLock(cache / "install.lock"):
        _install_once(packages, "Redis and Java", _install_packages)
        _install_once(jars, "Kafka", _install_jars)
    classpath = os.pathsep.join(map(str, sorted(jars.rglob("*.jar"))))
    return Programs(packages / "bin/redis-server", packages / "lib/jvm/bin/java", classpath)


def _install_once(folder: Path, what: str, install: Callable[[Path], None]) -> None:
    finished = folder / "installed"
    if finished.exists():
        return
    _console.print(f"Downloading {what} into {folder}. This happens once.", markup=False)
    shutil.rmtree(folder, ignore_errors=True)
    try:
        install(folder)
    except Exception as error:  # the two downloaders have no common base for theirs
        raise ServiceError(
            f"Could not download {what}: {error}\nCheck the network and start again, or set "
            "TRODDEN_KAFKA and TRODDEN_REDIS to use servers of your own."
        ) from error
    finished.touch()


def _install_packages(folder: Path) -> None:
    from rattler import VirtualPackage, install, solve

    async def solve_and_install() -> None:
        records = await solve(["conda-forge"], _PACKAGES, virtual_packages=VirtualPackage.detect())
        await install(records, folder, show_progress=True)

    asyncio.run(solve_and_install())


def _install_jars(folder: Path) -> None:
    with ThreadPoolExecutor(4) as pool:
        downloads = pool.map(partial(_download_jar, folder), *zip(*_JARS, strict=True))
        list(track(downloads, "Kafka", total=len(_JARS), console=_console))


def _download_jar(folder: Path, sha256: str, coordinates: str) -> None:
    from jgo.maven import MavenContext

    maven = MavenContext(repo_cache=folder, local_repos=[], timeout=60)
    jar = maven.create_dependency(coordinates).artifact.resolve()
    if hashlib.sha256(jar.read_bytes()).hexdigest() != sha256:
        raise ValueError(f"{coordinates} does not have the expected checksum.")
