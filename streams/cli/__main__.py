"""How `trodden up` starts its roles."""

from trodden.streams.cli.main import main

main()
