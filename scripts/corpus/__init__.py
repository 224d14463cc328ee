"""Builds a corpus of real tools' output, for scripts/measure-tools.

Each tool has a function that runs it on a real package, broken in one place, and yields `Run`s. A run's causes come
from the tool's machine-readable report or from the break itself, and never from mcpcap. `runs.py` has the format, and
`workshop.py` fetches, breaks and runs.
"""
