"""Stands in for the adb client: `adb_stand_in.py DEVICE_FOLDER [-s SERIAL] COMMAND...`. The errors are adb's own."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

ERRORS = {
    "unplugged": "no devices/emulators found",
    "unauthorized": "device unauthorized.\nThis adb server's $ADB_VENDOR_KEYS is not set",
    "offline": "device offline",
    "two": "more than one device/emulator",
    "forbidden": "insufficient permissions for device: missing udev rules? user is in the plugdev group",
}


def shell(device, line):
    """When the link drops, adbd sends SIGHUP to the shell alone, and the client ends without a word."""
    path = f"{device / 'bin'}:{os.environ['PATH']}"
    process = subprocess.Popen(["sh", "-c", line], env={**os.environ, "PATH": path})
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    try:
        while process.poll() is None and (device / "state").read_text() != "unplugged":
            time.sleep(0.02)
        return 255 if process.poll() is None else process.returncode
    finally:
        process.send_signal(signal.SIGHUP)


def main(folder, *arguments):
    device = Path(folder)
    if arguments[0] == "-s":
        _, serial, *arguments = arguments
        if serial != "R58M":
            sys.exit(f"error: device '{serial}' not found")
    if (state := (device / "state").read_text()) in ERRORS:
        sys.exit(f"error: {ERRORS[state]}")
    match [word.replace("/data/local/tmp", str(device / "tmp")) for word in arguments]:
        case ["get-state"]:
            print(state)
        case ["shell", line]:
            sys.exit(shell(device, line))
        case ["push", source, target]:
            shutil.copy(source, target)
            with (device / "pushed").open("a") as pushed:
                print(Path(target).name, file=pushed)
        case ["forward", local, remote]:
            (device / f"forward-{local.removeprefix('tcp:')}").write_text(remote.removeprefix("tcp:"))
        case _:
            sys.exit(f"adb: unknown command {arguments[0]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
