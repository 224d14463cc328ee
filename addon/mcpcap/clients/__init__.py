"""The servers in MCP clients' configs, and what it takes to cap each. This is the work behind `init` and `check`.

1. `configs.py` finds the servers, in the files that `catalog.py` lists for each client.
2. `verdict.py` judges each one: is it capped, and if not, which change would cap it? It asks `hindrances.py` whether a
   change would break the server, `bridges.py` how to bridge a remote one, and `permits.py` about its reader.
3. `report.py` prints the verdicts.
4. `journal.py` makes the changes of `changes.py` on disk, and keeps the record from which they are undone. `splice.py`
   edits a config's text in place, so that undoing needs no copy of a file that may hold secrets.

No server or script from a config is ever run, and no connection is made.
"""
