"""The processes in which the reader works.

A pattern or a query that a model wrote may never end, and `re` can't be interrupted from another thread. So each call
that needs a scan goes to a worker process as a job (`job.py`), and to stop it is to kill that process. `pool.py` starts
the workers and hands out the jobs, and `worker.py` is what a worker runs, from the copy of the code in `snapshot.py`.

A worker ends when its call is cancelled, when it makes no progress (`watchdog.py`), and when its parent does.
"""
