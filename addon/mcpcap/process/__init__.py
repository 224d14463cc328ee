"""The program that `mcpcap run` or `mcpcap stdio` starts and stands in for.

`child.py` starts it, and passes on signals and its exit status, with the help of a second small process, `warden.py`.
`batch_file.py` and `mcp_remote.py` complete the command for two kinds of program.
`holders.py` finds what the client of `run` has left running.
"""
