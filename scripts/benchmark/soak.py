"""Many clients at once through one mcpcap, with the same ids, mixed sizes and transports, and a tenth of calls aborted.

Every reply must reach its own caller, and afterwards memory, descriptors and temporary files must be back.
"""

import argparse
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache
from itertools import cycle, islice

import psutil

from scripts.benchmark.checks import CAP, END_PATTERN, check_handle, check_result, require
from scripts.benchmark.client import BROKEN, Client, StdioClient, WrongReply
from scripts.benchmark.measure import workers
from scripts.benchmark.rig import Rig, drafts
from scripts.benchmark.shapes import KB, LAST, MAPS, MB, NOTATIONS, REAL, compact
from tests.support.processes import free_port
from tests.support.proxy import Proxy

HTTP_TRANSPORTS = ("json", "sse", "gzip", "https", "legacy")
SHAPES = ("log", "cjk", "log-twice", "rows", "irregular-text", "blocks", *REAL, *NOTATIONS, *MAPS)
# Each finds the last words of an original.
QUERIES = {
    **dict.fromkeys(("log", "code", "markdown", "diff"), f"SELECT text FROM lines WHERE text LIKE '%{END_PATTERN}/%'"),
    **dict.fromkeys(("rows", "csv"), "SELECT * FROM rows ORDER BY _key DESC LIMIT 1"),
    **dict.fromkeys(NOTATIONS, "SELECT note FROM rows WHERE id = -1"),
}
# Every third client has a budget for its turns, which may leave a result as little as 16 KB.
RULES = 'clients: {"in-turns-*": {max_turn_bytes: 256KB}}'
IN_TURNS = range(15 * KB, CAP + 1)
# Percentages. The originals of 22,000 such calls take about half of the store's default quota.
SIZES = {KB: 80, 64 * KB: 8, 200 * KB: 10, MB: 1.9, 8 * MB: 0.1}
# Over the cap in every notation, though a block for each row takes far more bytes on the wire than it shows.
JOINED_SIZE = 300 * KB
# A stdio client has two processes of its own, and no way to abort one call.
CLIENTS_PER_STDIO = 50
ABORTED = 0.1
# A leak of 1 KB a call would exceed this in a full run.
MEMORY_SLACK_MB = 16
# For the proxy's own housekeeping to run before the memory to compare with is taken.
QUIET_SECONDS = 5
SETTLE_SECONDS = 15


@dataclass
class Outcome:
    counts: Counter[str] = field(default_factory=Counter)
    faults: list[str] = field(default_factory=list)


class Crowd:
    """One proxy, `count` clients, and a few of them over stdio with the proxy's store. It lives as long as `rig`."""

    def __init__(self, rig: Rig, count: int) -> None:
        self._rig, folder, tls_port = rig, rig.folder / "crowd", free_port()
        self._temporary = folder / "tmp"
        self._temporary.mkdir(parents=True)
        options = [f"--mode=reverse:{rig.upstream(tls=True)}@127.0.0.1:{tls_port}", f"--certs={rig.ca.server_file}"]
        env = {"SSL_CERT_FILE": rig.roots, "TMPDIR": self._temporary}
        self.proxy = rig.enter_context(Proxy(folder, RULES, reverse=rig.upstream(), options=options, env=env))
        self._stdio = [
            rig.enter_context(closing(rig.stdio_client("mcpcap", folder)))
            for _ in range(-(-count // CLIENTS_PER_STDIO))
        ]
        for client in self._stdio:
            client.list_tools()  # Waits for it to start.
        self._http = [
            rig.connect(f"https://localhost:{tls_port}" if transport == "https" else self.proxy.url, transport)
            for transport in islice(cycle(HTTP_TRANSPORTS), count - len(self._stdio))
        ]
        for number, client in enumerate(self._http[::3]):
            client.name = f"in-turns-{number}"
        self._wire_size = cache(lambda shape, size: sum(map(len, rig.shapes[shape].pieces(size))))

    def run(self, calls: int, seed: int, deadline: float) -> Outcome:
        """Makes `calls` calls in all, then closes the HTTP connections."""
        clients, total = [*self._http, *self._stdio], Outcome()
        with ThreadPoolExecutor(len(clients)) as pool:
            futures = [
                pool.submit(self._drive, client, len(range(number, calls, len(clients))), f"{seed}.{number}", deadline)
                for number, client in enumerate(clients)
            ]
        for future in futures:
            total.counts += future.result().counts
            total.faults += future.result().faults
        for client in self._http:
            client.close()
        return total

    def resources(self) -> dict[str, float]:
        """Of the proxy and the stdio commands. The reader keeps a few workers, which are left out, with their pipes."""
        proxy, *stdio = (psutil.Process(owner.process.pid) for owner in (self.proxy, *self._stdio))
        pipes = 2 * sum(len(workers(process)) for process in (proxy, *stdio))
        return {
            "MB in the proxy": proxy.memory_info().rss / MB,
            "MB in a stdio command": max(process.memory_info().rss for process in stdio) / MB,
            "descriptors": sum(process.num_fds() for process in (proxy, *stdio)) - pipes,
            "temporary files": len(drafts(self.proxy.store)) + len(list(self._temporary.iterdir())),
        }

    def _drive(self, client: Client, calls: int, name: str, deadline: float) -> Outcome:
        rng, outcome = random.Random(name), Outcome()
        aborts = 0 if isinstance(client, StdioClient) else ABORTED * (1 + len(self._stdio) / len(self._http))
        for number in range(calls):
            if time.monotonic() > deadline:
                outcome.counts["not made in time"] += calls - number
                break
            size = rng.choices(list(SIZES), list(SIZES.values()))[0]
            arguments = {"shape": rng.choice(SHAPES), "size": size, "tag": f"/{name}.{number}/"}
            try:
                if rng.random() < aborts:
                    # Half of them large, so that there is a draft to clean up.
                    kind = self._abort(client, rng, arguments | {"size": rng.choice([size, MB])})
                else:
                    kind = self._complete(client, rng, arguments)
                outcome.counts[kind] += 1
            except (WrongReply, *BROKEN) as error:
                outcome.faults.append(f"{client} {arguments}: {error!r}")
                if isinstance(client, StdioClient):
                    break
                client.close()
        return outcome

    def _fetch(self, client: Client, shape: str, size: int, tag: str) -> str | None:
        """The handle, if the result was cut."""
        reply = client.call("fetch", shape=shape, size=size, tag=tag)
        limit = {"cap": IN_TURNS} if client.name.startswith("in-turns") else {}
        return check_result(reply, self._rig.shapes[shape], self._wire_size(shape, size), tag, **limit)

    def _join(self, client: Client, rng: random.Random, handle: str, tag: str) -> None:
        """With another result, in any notation. The last row of each has its own call's words."""
        other_tag = f"{tag}other/"
        other = self._fetch(client, rng.choice(list(NOTATIONS)), JOINED_SIZE, other_tag)
        sql = f'SELECT a.note, b.note FROM rows a JOIN "{other}" b USING (id) WHERE id = -1'
        expected = compact([LAST + tag, LAST + other_tag])
        require(client.read(handle, sql=sql).text.split()[1:] == [expected], f"a join of {handle} went wrong")

    def _complete(self, client: Client, rng: random.Random, arguments: dict) -> str:
        shape, tag = arguments["shape"], arguments["tag"]
        handle = self._fetch(client, **arguments)
        if handle and shape in NOTATIONS and rng.random() < 0.25:
            self._join(client, rng, handle, tag)
            return "cut, and joined"
        if handle and shape in QUERIES and rng.random() < 0.25:
            require(LAST + tag in client.read(handle, sql=QUERIES[shape]).text, f"a query of {handle} went wrong")
            return "cut, and queried"
        if handle and rng.random() < 0.25:
            check_handle(client, handle, tag)
            return "cut, and read back"
        return "cut" if handle else "whole"

    def _abort(self, client: Client, rng: random.Random, arguments: dict) -> str:
        with closing(client):
            if rng.random() < 0.5:
                # The client leaves while the server either goes on or has stopped halfway.
                client.send("fetch", **arguments, halfway=rng.choice(["wait", None]))
                time.sleep(rng.choice([0, 0.05, 1]))
                return "aborted by the client"
            try:
                answered = client.call("fetch", **arguments, halfway="abort").result
            except TimeoutError:
                raise
            except (WrongReply, *BROKEN):
                answered = None
            require(answered is None, "half a result came as a success")
            return "aborted by the server"


def settled(crowd: Crowd, limits: dict[str, float]) -> dict[str, float]:
    """The resources, once they are within `limits` or have had time enough to get there."""
    deadline = time.monotonic() + SETTLE_SECONDS
    while exceeded(resources := crowd.resources(), limits) and time.monotonic() < deadline:
        time.sleep(0.1)
    return resources


def exceeded(resources: dict[str, float], limits: dict[str, float]) -> list[str]:
    return [
        f"{name}: {resources[name]:.0f}, over {most:.0f}" for name, most in limits.items() if resources[name] > most
    ]


def main() -> int:
    parser = argparse.ArgumentParser("scripts/soak", description=__doc__)
    parser.add_argument("--clients", type=int, default=200, help="default: %(default)s")
    parser.add_argument("--calls", type=int, default=20_000, help="default: %(default)s, after a tenth more to warm up")
    parser.add_argument("--minutes", type=float, default=15, help="start no call after this long (%(default)s)")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if sys.platform != "linux" or not 2 <= options.clients <= options.calls:
        parser.error("it needs Linux, two or more clients, and a call for each")
    started = time.monotonic()
    deadline = started + options.minutes * 60
    with Rig() as rig:
        crowd = Crowd(rig, options.clients)
        start = crowd.resources()
        limits = {name: start[name] for name in ("descriptors", "temporary files")}
        # The allocator keeps some of what 200 connections at once have needed, so memory is compared from after that.
        faults = crowd.run(options.calls // 10, -options.seed, deadline).faults
        time.sleep(QUIET_SECONDS)
        warm = settled(crowd, limits)
        limits |= {name: value + MEMORY_SLACK_MB for name, value in warm.items() if name not in limits}
        outcome = crowd.run(options.calls, options.seed, deadline)
        end = settled(crowd, limits)
        if "Traceback" in (log := crowd.proxy.log()):
            faults.append(f"the proxy logged: {log[log.index('Traceback') :][:2000]}")
    faults = exceeded(end, limits) + faults + outcome.faults
    print(*(f"{count:8,} {kind}" for kind, count in outcome.counts.most_common()), sep="\n")
    for when, state in (("at the start", start), ("warmed up", warm), ("at the end", end)):
        print(f"{when:13}", ", ".join(f"{value:.0f} {name}" for name, value in state.items()))
    print(*faults[:10], f"{len(faults)} faults in {time.monotonic() - started:.0f} s", sep="\n")
    return 1 if faults or outcome.counts["not made in time"] else 0


if __name__ == "__main__":
    sys.exit(main())
