"""How `trodden up` starts its roles."""

from streams.cli.main import main

main()
