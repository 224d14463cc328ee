"""A dictionary of bounded size."""

# A server need not answer every call, nor a client end its sessions, so what is remembered of them is bounded.
MAX_REMEMBERED = 4096


class Recent[K, V](dict[K, V]):
    """Forgets the entry that was added longest ago, once it holds more than `limit`."""

    def __init__(self, limit: int = MAX_REMEMBERED) -> None:
        self._limit = limit

    def add(self, key: K, value: V) -> V:
        self.pop(key, None)
        self[key] = value
        if len(self) > self._limit:
            del self[next(iter(self))]
        return value
