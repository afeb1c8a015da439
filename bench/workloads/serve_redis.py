"""Usage: serve_redis.py REQUESTS [TRACER...]

Runs redis-server on loopback, under the tracer's -c if there is one, until it has served REQUESTS.
"""

import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path


def free_port() -> str:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


def main(requests: str, tracer: list[str]) -> int:
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        listening = Path(folder, "pid")
        # Debian's redis-server package is this link, and a service that nobody asked for.
        program = Path(folder, "redis-server")
        program.symlink_to("/usr/bin/redis-check-rdb")
        server = [str(program), "--bind", "127.0.0.1", "--port", port, "--dir", folder,
                  "--pidfile", str(listening), "--logfile", "/dev/null"]
        with subprocess.Popen([*tracer, "-c", " ".join(server)] if tracer else server) as process:
            while not listening.exists():
                if process.poll() is not None:
                    return 1
                time.sleep(0.001)
            for client in (["redis-benchmark", "-p", port, "-n", requests, "-t", "set,get", "-q"],
                           ["redis-cli", "-p", port, "shutdown", "nosave"]):
                # Without a server, redis-benchmark spins for ever.
                subprocess.run(client, stdout=subprocess.DEVNULL, timeout=300)
        return process.returncode


sys.exit(main(sys.argv[1], sys.argv[2:]))
