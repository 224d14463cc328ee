"""All that mcpcap keeps on disk, in one folder that several processes can share.

An original is written as a draft (`draft.py`), and appears whole, by a rename. Beside it lie the record of who may read
it (`owner.py`) and the tables that queries have loaded (`cache.py`). `sweep.py` deletes them when they expire or exceed
the quota. The folder also has the statistics (`stats.py`) and the log of cuts (`cut_log.py`).

There is no index, and no process is in charge: the files' names, times and locks are all the state that there is.
"""
