"""`python -m mppkit`."""

from mppkit.cli import main

main()
