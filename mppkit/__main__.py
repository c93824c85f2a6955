"""`python -m mppkit`."""

from mppkit.cli import console

console()
