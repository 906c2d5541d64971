"""The kernel's rules for programs. This is the only file that uses the two bindings.

seccomp stops the network, new processes, signals to others, changes of mode, owner and times,
and every system call not listed here. Landlock stops writing outside the run's folder, and
reading outside it, the interpreter and the system's libraries. Without Landlock, seccomp stops
all writing and nothing stops reading. Neither stops a kernel bug or a timing side channel.
"""

import ctypes
import errno
import functools
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from erpo.errors import SandboxError

_ALLOWED = """
    read write readv writev pread64 pwrite64 preadv pwritev preadv2 pwritev2 lseek close close_range
    dup dup2 dup3 pipe pipe2 sendfile copy_file_range ftruncate fsync fdatasync fadvise64 flock
    stat lstat fstat newfstatat statx statfs fstatfs access faccessat faccessat2 readlink readlinkat
    getdents getdents64 getcwd chdir fchdir getxattr lgetxattr fgetxattr listxattr llistxattr
    flistxattr brk mmap munmap mremap mprotect madvise msync mincore membarrier get_mempolicy
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack
    restart_syscall pause alarm getitimer setitimer nanosleep clock_nanosleep clock_gettime
    clock_getres gettimeofday time times futex set_robust_list set_tid_address rseq arch_prctl
    sched_yield sched_getaffinity sched_getparam sched_getscheduler sched_get_priority_max
    sched_get_priority_min getcpu getpriority select pselect6 poll ppoll epoll_create epoll_create1
    epoll_ctl epoll_wait epoll_pwait epoll_pwait2 eventfd eventfd2 sendto recvfrom recvmsg shutdown
    getsockname getpeername getsockopt getpid getppid gettid getpgrp getuid geteuid getgid getegid
    getresuid getresgid getgroups getrlimit setrlimit getrusage getrandom uname sysinfo exit
    exit_group wait4 waitid clone prctl kill tgkill
"""
# Landlock decides where these may act.
_CHANGING_FILES = """
    creat unlink unlinkat rmdir rename renameat renameat2 link linkat symlink symlinkat
"""
_CLONE3, _OPENAT2 = 435, 437
_CLONE_THREAD = 0x10000
_PR_SET_NAME = 15
_AF_UNIX, _SOCK_STREAM, _SOCK_TYPE_MASK = 1, 1, 0xF
# Descriptor flags and locks. The commands that send signals to an owner are left out.
_FCNTL_COMMANDS = (0, 1, 2, 3, 4, 5, 6, 7, 1030)

_SYSTEM_PATHS = """
    /lib /lib64 /usr/lib /usr/lib64 /usr/share /usr/local/lib /usr/local/share /nix/store
    /etc/ld.so.cache /etc/localtime /etc/timezone /etc/mime.types /etc/os-release /etc/fonts
    /etc/passwd /etc/group /etc/nsswitch.conf /etc/ssl/certs /etc/ssl/openssl.cnf /dev/zero
    /dev/random /dev/urandom /proc/cpuinfo /proc/meminfo /proc/stat /sys/devices/system/cpu
"""
_OWN_PACKAGE = Path(__file__).resolve().parents[1]


def require_linux() -> None:
    if sys.platform != "linux":
        raise SandboxError(
            "This runs programs, which needs Linux. Use WSL 2 on Windows, or a Linux container: "
            "docs/install.md has the line for Docker."
        )


def has_landlock() -> bool:
    import landlock

    ctypes.set_errno(0)  # The binding takes an earlier call's error for its own.
    try:
        return bool(landlock.landlock_abi_version() > 0)
    except (OSError, ValueError):  # ValueError: it cannot read some kernels' version numbers.
        return False


@functools.cache
def server_filter(landlocked: bool) -> bytes:
    """The list of allowed system calls, which a server loads once and its forks inherit."""
    import termios

    seccomp = _seccomp()
    rules = seccomp.SyscallFilter(seccomp.ERRNO(errno.EPERM))

    def allow(name: str, *conditions: tuple[int, int, int]) -> None:
        """Each condition is an argument's position, a mask, and the value under that mask."""
        if seccomp.resolve_syscall(seccomp.Arch.NATIVE, name) >= 0:
            tests = [seccomp.Arg(at, seccomp.MASKED_EQ, *masked) for at, *masked in conditions]
            rules.add_rule(seccomp.ALLOW, name, *tests)

    whole = 0xFFFFFFFF
    for name in (_ALLOWED + (_CHANGING_FILES if landlocked else "")).split():
        allow(name)
    for number in (_CLONE3, _OPENAT2):  # The C library then uses calls that a filter can read.
        rules.add_rule(seccomp.ERRNO(errno.ENOSYS), number)
    for name, flags in (("open", 1), ("openat", 2)):
        reading = os.O_ACCMODE | os.O_TRUNC | (0 if landlocked else os.O_CREAT)
        allow(name, (flags, reading, os.O_RDONLY))
        for writing in (os.O_WRONLY, os.O_RDWR) if landlocked else ():
            allow(name, (flags, os.O_ACCMODE, writing))
    if landlocked:  # A folder that its owner cannot enter could not be removed.
        allow("mkdir", (1, 0o700, 0o700))
        allow("mkdirat", (2, 0o700, 0o700))
    allow("umask", (0, 0o700, 0))
    allow("prlimit64", (0, whole, 0))
    allow("socketpair", (0, whole, _AF_UNIX), (1, _SOCK_TYPE_MASK, _SOCK_STREAM))
    for command in _FCNTL_COMMANDS:
        allow("fcntl", (1, whole, command))
    for request in ("TCGETS", "TIOCGWINSZ", "FIONREAD", "FIONBIO", "FIOCLEX", "FIONCLEX"):
        allow("ioctl", (1, whole, getattr(termios, request)))
    return _exported(rules)


@functools.cache
def run_filter() -> bytes:
    """What a server needs and a program must not have. It is short, since every fork loads it."""
    from erpo.sandbox.guest.kernel import PID_PLACEHOLDER

    seccomp = _seccomp()
    rules = seccomp.SyscallFilter(seccomp.ALLOW)
    deny = seccomp.ERRNO(errno.EPERM)
    rules.add_rule(deny, "clone", seccomp.Arg(0, seccomp.MASKED_EQ, _CLONE_THREAD, 0))
    rules.add_rule(deny, "prctl", seccomp.Arg(0, seccomp.NE, _PR_SET_NAME))
    for name in ("kill", "tgkill"):
        rules.add_rule(deny, name, seccomp.Arg(0, seccomp.NE, PID_PLACEHOLDER))
    return _exported(rules)


class FileRules:
    """A Landlock ruleset. A server inherits it empty, and enters it once it is filled."""

    def __init__(self) -> None:
        import landlock

        ctypes.set_errno(0)
        self._access = landlock.FSAccess
        self._ruleset = landlock.Ruleset()
        self.descriptor: int = self._ruleset._fd

    def fill(self, folder: str, prefixes: Iterable[str], readable: Iterable[str]) -> None:
        access = self._access
        ctypes.set_errno(0)
        never = access.EXECUTE | access.MAKE_CHAR | access.MAKE_BLOCK | access.MAKE_SOCK
        self._ruleset.allow(folder, rules=access.all() & ~never)
        self._ruleset.allow(os.devnull, rules=access.all_file() & ~access.EXECUTE)
        parts = [f"{prefix}/{part}" for prefix in prefixes for part in ("lib", "lib64", "share")]
        for path in {*_SYSTEM_PATHS.split(), *parts, *readable}:
            self._allow_reading(Path(path).resolve())

    def _allow_reading(self, path: Path) -> None:
        """All below `path` but erpo itself, which holds the hidden tests of its demo problems."""
        if path == _OWN_PACKAGE or not os.access(path, os.R_OK):
            return
        if path in _OWN_PACKAGE.parents:
            self._ruleset.allow(path, rules=self._access.READ_DIR)
            for child in path.iterdir():
                if not child.is_symlink():
                    self._allow_reading(child)
        else:
            listing = self._access.READ_DIR if path.is_dir() else 0
            self._ruleset.allow(path, rules=self._access.READ_FILE | listing)


def _seccomp() -> Any:
    try:
        import pyseccomp
    except (ImportError, RuntimeError, OSError) as error:
        raise SandboxError(
            f"Programs cannot be run safely without seccomp ({error}). "
            "Install the libseccomp2 or libseccomp package."
        ) from None
    return pyseccomp


def _exported(rules: Any) -> bytes:
    with os.fdopen(os.memfd_create("erpo"), "w+b") as file:  # The disk may be full.
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
