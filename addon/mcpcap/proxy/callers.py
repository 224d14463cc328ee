"""Which client sent a request, on a server that has no sessions, where only the handshake names it."""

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


@dataclass(slots=True)
class _Sighting:
    name: str | None
    """None once two names have been given."""
    time: float


class Callers:
    def __init__(self) -> None:
        self._sightings: Recent[Hashable, _Sighting] = Recent()

    def remember(self, flow: http.HTTPFlow, name: str | None) -> None:
        """`flow` is a handshake."""
        for key in _keys(flow):
            earlier = self._seen_again(key)
            self._sightings.add(key, _Sighting(None if earlier and earlier.name != name else name, time.time()))

    def name(self, flow: http.HTTPFlow) -> str | None:
        sightings = [self._seen_again(key) for key in _keys(flow)]
        return next((sighting.name for sighting in sightings if sighting), None)

    def _seen_again(self, key: Hashable) -> _Sighting | None:
        # The wall clock, since the monotonic one stands still while a laptop sleeps.
        sighting, now = self._sightings.pop(key, None), time.time()
        if sighting is None or now - sighting.time > FORGET_AFTER_SECONDS:
            return None
        sighting.time = now
        return self._sightings.add(key, sighting)


def _keys(flow: http.HTTPFlow) -> tuple[Hashable, Hashable]:
    """The surer first: two clients that look alike still differ in the connections that carried their handshakes."""
    request = flow.request
    anywhere = caller_of(flow), normal_host(request.host), request.port, request.path
    return (anywhere, flow.client_conn.id), anywhere
