"""File systems of a test's own. They are mounted in a private namespace, and so vanish with the test."""

import fcntl
import os
import shutil
import struct
import subprocess
import time
from contextlib import contextmanager

PRIVATELY = ["unshare", "--mount", "--propagation=private"]
_LOOP_MAJOR = 7
_EXT4_IOC_SHUTDOWN = 0x8004587D
_WITHOUT_FLUSHING = struct.pack("I", 2)


def _works(*argv):
    return bool(shutil.which(argv[0])) and subprocess.run(argv, capture_output=True).returncode == 0


def can_mount():
    return os.geteuid() == 0 and _works(*PRIVATELY, "true")


def can_mount_images():
    return can_mount() and _works("mkfs.ext4", "-V") and _works("losetup", "--find")


def format_image(image):
    subprocess.run(["mkfs.ext4", "-q", "-b4096", image, "128M"], check=True, stdout=subprocess.DEVNULL)


@contextmanager
def mount(folder, *source):
    folder.mkdir(exist_ok=True)
    subprocess.run(["mount", *source, folder], check=True)
    try:
        yield folder
    finally:
        deadline = time.monotonic() + 60
        while not _works("umount", folder):  # The keeper of a killed run may still be on its way out.
            assert time.monotonic() < deadline, f"{folder} stays busy"
            time.sleep(0.02)


def remount(folder, options):
    subprocess.run(["mount", "-o", f"remount,{options}", folder], check=True)


def cut_power(folder):
    """Stops ext4 dead: neither its journal nor its dirty pages reach the image any more."""
    fd = os.open(folder, os.O_RDONLY)
    try:
        if not os.path.ismount(folder) or os.major(os.fstat(fd).st_dev) != _LOOP_MAJOR:
            raise ValueError(f"{folder} is not a mounted image")
        fcntl.ioctl(fd, _EXT4_IOC_SHUTDOWN, _WITHOUT_FLUSHING)
    finally:
        os.close(fd)
