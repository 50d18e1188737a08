"""Settings of the operating system's process."""

import ctypes
import resource

# Only glibc has these.
_trim, _configure = (getattr(ctypes.CDLL(None), name, None) for name in ("malloc_trim", "mallopt"))
_M_ARENA_MAX = -8


def raise_file_limit() -> None:
    """Each connection is an open file, and shells often allow only 1,024 until asked."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else hard
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def share_one_heap() -> None:
    """With a heap for each thread, a server's size creeps up to the sum of their peaks. Call it first."""
    if _configure:
        _configure(_M_ARENA_MAX, 1)


def return_free_memory() -> None:
    if _trim:
        _trim(0)
