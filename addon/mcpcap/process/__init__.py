"""The program that `mcpcap run` or `mcpcap stdio` starts and stands in for.

`child.py` starts it, and passes on signals and its exit status, with the help of a second small process, `warden.py`.
`holders.py` finds what the client of `run` has left running.
"""
