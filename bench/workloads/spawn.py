"""Starts RATE short programs a second for SECONDS. Every tenth is a new file, as in a build."""

import os
import shutil
import subprocess
import sys
import tempfile
import time

COMMANDS = (["/bin/true"], ["/bin/ls", "/"], ["/bin/date"], ["/bin/sh", "-c", "echo"],
            ["/usr/bin/sort", "/etc/passwd"], ["/usr/bin/sqlite3", ":memory:", "select 1"])
NEW_FILE_EVERY = 10


def start(command: list[str]) -> None:
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)


def main(rate: int, seconds: int) -> None:
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        for count in range(rate * seconds):
            time.sleep(max(0, began + count / rate - time.monotonic()))
            if count % NEW_FILE_EVERY:
                start(COMMANDS[count % len(COMMANDS)])
            else:
                copy = shutil.copy("/bin/date", f"{folder}/date{count}")
                start([copy])
                os.remove(copy)


main(*map(int, sys.argv[1:]))
