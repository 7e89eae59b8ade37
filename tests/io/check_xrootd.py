"""`root://` URLs, against a real XRootD server.

The server cannot be bound to one address, so this runs in a network namespace that has nothing but
the loopback interface. XROOTD_SERVER is the path of the `xrootd` program:

    unshare --user --map-root-user --net pytest -n 0 tests/io/check_xrootd.py
"""

import fcntl
import os
import socket
import struct
import subprocess
import time

import pytest

import weakjets as wj
from tests.helpers import save_parquet
from tests.io.fixtures import JETS, write_nanoaod

ADDRESS = ("127.0.0.1", 1094)
URL = f"root://{ADDRESS[0]}:{ADDRESS[1]}/"
STARTUP_TIMEOUT_SECONDS = 60
SIOCSIFFLAGS, IFF_UP = 0x8914, 1


def start_loopback_interface():
    interfaces = [name for _, name in socket.if_nameindex()]
    assert interfaces == ["lo"], "the server would be reachable from outside; run under `unshare`"
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))


def wait_until_ready(server, log):
    deadline = time.monotonic() + STARTUP_TIMEOUT_SECONDS
    while "initialization completed" not in log.read_text().rpartition("------ xrootd ")[2]:
        assert server.poll() is None and time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    """Yield the directory that the server exports as /store."""
    start_loopback_interface()
    directory = tmp_path_factory.mktemp("xrd")
    (directory / "store/set/part").mkdir(parents=True)
    settings = [f"oss.localroot {directory}", "all.export /store r/o", "xrd.network nodnr"]
    settings += [f"all.adminpath {directory}", f"all.pidpath {directory}"]
    (directory / "xrootd.cfg").write_text("\n".join(settings) + "\n")
    # The server refuses to run as root.
    command = ["unshare", "--user", "--map-user=1000", "--map-group=1000"]
    command += [os.environ["XROOTD_SERVER"], "-c", "xrootd.cfg", "-I", "v4", "-N", "localhost"]
    log = directory / "xrootd.log"
    with (
        log.open("w") as stream,
        subprocess.Popen([*command, "-p", str(ADDRESS[1])], cwd=directory, stderr=stream) as server,
    ):
        try:
            wait_until_ready(server, log)
            yield directory / "store"
        finally:
            server.kill()


def test_a_url_gives_the_same_jets_as_the_local_file(store):
    for path in (write_nanoaod(store / "a.root"), save_parquet(store / "a.parquet", JETS)):
        remote, local = wj.read_jets(f"{URL}/store/{path.name}"), wj.read_jets(path)
        for name in ("pt", "label", "event_id", "event_scope"):
            assert remote[name].to_list() == local[name].to_list()
    assert len(wj.read_jets(f"{URL}/store/a.root:Events", cut="HLT_PFJet200")) == 8


def test_directories_patterns_and_file_lists(store, tmp_path):
    write_nanoaod(store / "set/a.root", first_event=0)
    write_nanoaod(store / "set/part/b.root.1", first_event=10)
    assert len(wj.read_jets(f"{URL}/store/set")) == 24
    assert len(wj.read_jets(f"{URL}/store/set/*.root")) == 12
    (tmp_path / "files.txt").write_text(f"{URL}/store/set/part/b.root.1\n")
    assert wj.read_jets(tmp_path / "files.txt").event[0] == 10


def test_missing_and_truncated_files_are_named(store):
    with pytest.raises(wj.WeakjetsError, match=r"/store/absent\.root"):
        wj.read_jets(f"{URL}/store/absent.root")
    path = write_nanoaod(store / "short.root")
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(wj.WeakjetsError, match=r"/store/short\.root"):
        wj.read_jets(f"{URL}/store/short.root")
