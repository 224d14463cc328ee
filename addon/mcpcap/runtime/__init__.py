"""What one mcpcap process owns, whatever its transport.

A transport makes one `Runtime` and hands it to the core, which does all its I/O through it. Housekeeping starts no
thread of its own: the transport runs `keep_house` on one, or calls `tick` now and then.
"""
