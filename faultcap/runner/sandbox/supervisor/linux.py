"""The Linux calls that isolate a workspace. Each raises OSError where the host forbids it."""

import ctypes
import fcntl
import os
import socket
import struct

NOBODY = 65534
"""Who the target is when Faultcap is root: PostgreSQL refuses to be root, and needs a user that has a name."""

CLONE_NEWNS, CLONE_NEWIPC, CLONE_NEWUSER, CLONE_NEWPID, CLONE_NEWNET = (1 << bit for bit in (17, 27, 28, 29, 30))
MS_NOSUID, MS_NODEV, MS_NOEXEC, MS_BIND, MS_REC, MS_PRIVATE = (1 << bit for bit in (1, 2, 3, 12, 14, 18))
PR_SET_SECUREBITS, PR_SET_CHILD_SUBREAPER, PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE = 28, 36, 47, 2
SECBIT_NO_SETUID_FIXUP, CAP_DAC_OVERRIDE, CAPABILITY_VERSION = 4, 1, 0x20080522
SIOCSIFFLAGS, IFF_UP, LOOPBACK_INDEX = 0x8914, 1, 1
RTM_NEWROUTE, NLM_F_REQUEST_ACK_CREATE, RT_TABLE_LOCAL, RTPROT_BOOT, RT_SCOPE_HOST = 24, 0x405, 255, 3, 254
RTN_LOCAL, RTA_OIF = 2, 4

_libc = ctypes.CDLL(None, use_errno=True)


def _call(name: str, *arguments: object) -> None:
    widened = (ctypes.c_ulong(each) if isinstance(each, int) else each for each in arguments)
    if getattr(_libc, name)(*widened) != 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")


def _write(path: str, text: str) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    try:
        os.write(descriptor, text.encode())
    finally:
        os.close(descriptor)


def _mount(source: str, place: str, kind: str, flags: int, options: str = "") -> None:
    _call("mount", os.fsencode(source), os.fsencode(place), kind.encode(), flags, options.encode())


def enter_namespaces() -> None:
    """The next child is process 1 of its own, so its end is the end of all that it started."""
    user, group = os.geteuid(), os.getegid()
    _call("unshare", CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNET | CLONE_NEWIPC)
    _write("/proc/self/setgroups", "deny")
    # Not being user 0 inside is also what takes from every command the right to undo the mounts.
    _write("/proc/self/uid_map", f"{user or NOBODY} {user} 1")
    _write("/proc/self/gid_map", f"{group or NOBODY} {group} 1")


def open_network() -> None:
    """Bring up loopback and route every address to it: a call to the outside is then a packet that can be seen."""
    with socket.socket() as handle:
        fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    _route_all_to_loopback(socket.AF_INET)
    if os.path.exists("/proc/net/if_inet6"):
        try:
            _route_all_to_loopback(socket.AF_INET6)
        except PermissionError:  # IPv6 is turned off, so the target could not use it outside either.
            return


def _route_all_to_loopback(family: int) -> None:
    route = struct.pack("8BI", family, 0, 0, 0, RT_TABLE_LOCAL, RTPROT_BOOT, RT_SCOPE_HOST, RTN_LOCAL, 0)
    route += struct.pack("HHI", 8, RTA_OIF, LOOPBACK_INDEX)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, socket.NETLINK_ROUTE) as kernel:
        kernel.send(struct.pack("IHHII", 16 + len(route), RTM_NEWROUTE, NLM_F_REQUEST_ACK_CREATE, 1, 0) + route)
        (error,) = struct.unpack_from("i", kernel.recv(4096), 16)
    if error:
        raise OSError(-error, f"route: {os.strerror(-error)}")


def arrange_files(folder: str, hidden: list[str], shown: list[str], replaced: dict[str, str]) -> None:
    """Cover each hidden path, show again the folders under them that the target needs, and replace some files."""
    _call("unshare", CLONE_NEWNS)
    _mount("none", "/", "", MS_REC | MS_PRIVATE)
    for path, text in replaced.items():
        if os.path.exists(path):
            _write(copy := f"{folder}/{os.path.basename(path)}", text)
            _mount(copy, path, "", MS_BIND)
    handles = {path: os.open(path, os.O_PATH) for path in shown if os.path.isdir(path)}
    covered = {path for path in [*hidden, "/dev/shm"] if os.path.exists(path)}
    for path in sorted({*covered, *handles}, key=len):
        if path in covered:
            _cover(path)
        elif not os.path.exists(path):
            os.makedirs(path)
            _mount(f"/proc/self/fd/{handles[path]}", path, "", MS_BIND | MS_REC)
    for handle in handles.values():
        os.close(handle)
    _mount("proc", "/proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC)


def _cover(path: str) -> None:
    if os.path.isdir(path):
        _mount("tmpfs", path, "tmpfs", MS_NOSUID | MS_NODEV)
    elif os.path.exists(path):
        _mount(os.devnull, path, "", MS_BIND)


def adopt_orphans() -> None:
    """Without a process namespace, this keeps a daemon among the supervisor's descendants."""
    _call("prctl", PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def leave_root() -> None:
    """Become nobody without a user namespace. Commands keep root's reach into files, where Python may well be."""
    header = ctypes.create_string_buffer(struct.pack("Ii", CAPABILITY_VERSION, 0))
    sets = (ctypes.c_uint32 * 6)()
    _call("capget", header, sets)
    sets[2] |= 1 << CAP_DAC_OVERRIDE
    _call("capset", header, sets)
    _call("prctl", PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_OVERRIDE, 0, 0)
    _call("prctl", PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0)
    os.setgroups([])
    os.setgid(NOBODY)
    os.setuid(NOBODY)
