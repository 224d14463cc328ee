"""A real Postgres on loopback, with its data in a temporary folder."""

import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.support.processes import free_port, wait_until

BIN = (Path(__file__).parents[2] / ".tools/postgres/bin").resolve()


class Postgres:
    def __init__(self, settings=None):
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "fsync": "off"}
        self._settings |= settings or {}
        self.port = free_port()
        self.url = f"postgresql://tester@127.0.0.1:{self.port}/postgres"

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp())
        self.data = self._folder / "data"
        # Postgres refuses to run as root. In a user namespace it has another id, and still reaches a checkout in /root.
        as_user = ["unshare", "--map-user=1000", "--map-group=1000"] if os.geteuid() == 0 else []
        initdb = [BIN / "initdb", "--no-sync", "--auth=trust", "--username=tester", "--encoding=UTF8", "--locale=C"]
        subprocess.run([*as_user, *initdb, self.data], check=True, stdout=subprocess.DEVNULL)
        options = [f"--{name}={value}" for name, value in self._settings.items()]
        with (self._folder / "stderr").open("w") as log:
            command = [*as_user, BIN / "postgres", "-D", self.data, "-p", str(self.port), *options]
            self._process = subprocess.Popen(command, stderr=log)
        try:
            ready = [BIN / "pg_isready", "--quiet", "--dbname", self.url]
            wait_until(lambda: subprocess.run(ready).returncode == 0, "Postgres to start")
        except BaseException:
            self.__exit__()
            raise
        return self

    def psql(self, script, *flags, check=True):
        command = [BIN / "psql", "--no-psqlrc", "--quiet", f"--set=ON_ERROR_STOP={int(check)}", *flags, self.url]
        return subprocess.run(command, input=script, capture_output=True, text=True, check=check).stdout

    def stop(self):
        self._process.send_signal(signal.SIGINT)
        self._process.wait()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self._folder)
