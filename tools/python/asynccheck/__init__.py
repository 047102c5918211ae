"""The asynccheck command, with its libraries and the virtual device. `python -m asynccheck` runs it."""
