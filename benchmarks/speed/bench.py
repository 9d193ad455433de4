"""What every row needs: inputs, the peers' environment, and servers of its own."""

import subprocess
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import platformdirs

from benchmarks.speed import made_up
from benchmarks.speed.service import Deployment
from trodden.streams.config.site import Site
from trodden.streams.local.children import Children
from trodden.streams.local.servers import start_servers

PEERS = Path(__file__).with_name("peers")
ITEMS = 10_000


class Bench:
    def __init__(self, folder, large, data):
        self.folder, self.large, self._data = folder, large, data
        self.events = 10_000_000 if large else 300_000

    def made_up_catalog(self, items):
        path = self.folder / f"items-{items}.csv"
        return path if path.exists() else made_up.write_catalog(path, items)

    def made_up_log(self, events, items):
        path = self.folder / f"events-{events}-{items}.csv"
        return path if path.exists() else made_up.write_log(path, events, items)

    @property
    def catalog(self):
        return self._data / "items.csv" if self._data else self.made_up_catalog(ITEMS)

    @property
    def log(self):
        return self._data / "events.csv.gz" if self._data else self.made_up_log(self.events, ITEMS)

    @cached_property
    def peers_python(self):
        """Quix Streams and Vowpal Wabbit are installed once, into the user's cache."""
        folder = platformdirs.user_cache_path("trodden") / "benchmark-peers"
        subprocess.run(["uv", "venv", "-q", "--allow-existing", "-p", "3.11", folder], check=True)
        wanted = ["-r", PEERS / "requirements.txt"]
        subprocess.run(["uv", "pip", "install", "-q", "-p", folder, *wanted], check=True)
        return folder / "bin" / "python"

    @contextmanager
    def service(self):
        """A new Kafka and Redis, as `trodden up` starts them, with no role running yet."""
        with TemporaryDirectory(dir=self.folder) as home, closing(Children()) as servers:
            site = start_servers(servers, Path(home), Site("benchmark", "", ""))
            with closing(Children()) as roles:
                yield Deployment(site, roles, Path(home))
