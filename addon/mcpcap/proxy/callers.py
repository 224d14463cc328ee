"""Which client sent a request that belongs to no session.

Before 2026-07-28 only the handshake describes the client. So the proxy remembers what each handshake said, and takes
a later request that looks the same (address, User-Agent and URL) to come from the same client.
"""

import time
from collections.abc import Hashable
from dataclasses import dataclass

from mitmproxy import http

from mcpcap.common.hosts import normal_host
from mcpcap.common.recent import Recent

FORGET_AFTER_SECONDS = 8 * 3600


def caller_of(flow: http.HTTPFlow) -> Hashable:
    """Equal for the requests of one client. Behind a load balancer, only X-Forwarded-For has its address."""
    headers = flow.request.headers
    return flow.client_conn.peername[0], headers.get("x-forwarded-for"), headers.get("user-agent")


@dataclass(frozen=True, slots=True)
class Introduction:
    """What a client said of itself in its handshake."""

    name: str | None = None
    runs_widgets: bool = False

    def in_common_with(self, other: "Introduction") -> "Introduction":
        """What holds for both of two clients that can't be told apart."""
        return Introduction(
            name=self.name if self.name == other.name else None,
            runs_widgets=self.runs_widgets and other.runs_widgets,
        )


@dataclass(slots=True)
class _Sighting:
    introduction: Introduction
    last_seen: float
    """By the wall clock, since the monotonic one stands still while a laptop sleeps."""


class Callers:
    def __init__(self) -> None:
        self._sightings: Recent[Hashable, _Sighting] = Recent()

    def remember(self, handshake: http.HTTPFlow, introduction: Introduction) -> None:
        for key in _keys(handshake):
            earlier = self._see_again(key)
            known = introduction if earlier is None else introduction.in_common_with(earlier)
            self._sightings.add(key, _Sighting(known, last_seen=time.time()))

    def introduction(self, flow: http.HTTPFlow) -> Introduction:
        """That of the flow's client, which is empty if we have seen no handshake of it."""
        on_this_connection, on_any_connection = map(self._see_again, _keys(flow))
        return on_this_connection or on_any_connection or Introduction()

    def _see_again(self, key: Hashable) -> Introduction | None:
        """What is remembered under this key. To be asked for keeps it from being forgotten."""
        sighting = self._sightings.pop(key, None)
        now = time.time()
        if sighting is None or now - sighting.last_seen > FORGET_AFTER_SECONDS:
            return None
        sighting.last_seen = now
        self._sightings.add(key, sighting)
        return sighting.introduction


def _keys(flow: http.HTTPFlow) -> tuple[Hashable, Hashable]:
    """The keys for the flow's client on this connection, and on any.

    The first is surer: two clients that look alike still differ in the connections that carried their handshakes.
    """
    request = flow.request
    on_any_connection = (caller_of(flow), normal_host(request.host), request.port, request.path)
    on_this_connection = (on_any_connection, flow.client_conn.id)
    return on_this_connection, on_any_connection
