"""Loads the addon for `mitmdump -s`, or says in one line why it can't. Python 3.11 must be able to parse this file."""

import logging
from functools import cache

from mitmproxy.version import VERSION

from mcpcap.common.startup import missing_dependency

logger = logging.getLogger("mcpcap")

# The first with the option `tcp_timeout`.
OLDEST_MITMPROXY = (12, 2, 1)


@cache
def load_addons() -> list[object]:
    """A reload runs the script again, and not the package. It gets the same addon, so that every flow carries on."""
    # An error that is logged during start-up makes mitmproxy exit, without the traceback that raising would print.
    if tuple(int(part) for part in VERSION.split(".")[:3]) < OLDEST_MITMPROXY:
        logger.error("mcpcap: needs mitmproxy 12.2.1 or newer, and so Python 3.12; this is mitmproxy %s.", VERSION)
        return []
    try:
        from mcpcap.proxy.addon import Mcpcap
    except ModuleNotFoundError as error:
        logger.error("mcpcap: %s", missing_dependency(error))
        return []
    return [Mcpcap()]
