"""The commands that write a site into a file and bring it back."""

from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from streams.cli.waiting import result_of
from streams.local.home import find_site, occupied
from streams.settings import DEFAULT_SITE, Site, read_settings

if TYPE_CHECKING:
    from streams.jobs.archive import Moment


def backup(file: Annotated[Path, typer.Argument(help="A file that does not exist yet.")]) -> None:
    """Write all that has been learned into a file. The service may go on running."""
    from rich.filesize import decimal

    from streams.jobs.backup import back_up

    moment = result_of(back_up(find_site(read_settings()), file))
    print(f"Wrote {_described(moment)} to {file} ({decimal(file.stat().st_size)}).")


def restore(file: Annotated[Path, typer.Argument(help="What `backup` wrote.")]) -> None:
    """Fill an empty site from a backup. No role may be running."""
    from streams.jobs import restore
    from streams.local.children import Children
    from streams.local.servers import start_servers

    settings, found = read_settings(), restore.checked(file)
    name = settings.site or DEFAULT_SITE
    site = Site(name, settings.kafka or "", settings.redis or "", settings.access)
    with ExitStack() as stack:
        if not (site.kafka and site.redis):
            stack.enter_context(occupied(settings.home_path))
            children = stack.enter_context(closing(Children()))
            site = start_servers(children, settings.home_path, site)
        visitors = result_of(restore.restore(site, found))
    print(f"Restored {_described(found.moment)} as {name}, with {visitors:,} visitors.")


def _described(backup: "Moment") -> str:
    from streams.events import moment

    return f"the site {backup.site} of {moment(backup.time):%Y-%m-%d %H:%M:%S} UTC"
