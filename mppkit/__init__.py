"""Marked point processes: composable energies, exact reversible-jump samplers and ArviZ traces."""

import lazy_loader

# The public names are listed in __init__.pyi. They load on first use, so the command line is in charge of
# Ctrl-C before any heavy library is imported.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
