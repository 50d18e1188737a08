"""Settings of the operating system's process."""

import ctypes
import resource

_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def raise_file_limit() -> None:
    """Each connection is an open file, and shells often allow only 1,024 until asked."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else hard
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def return_free_memory() -> None:
    """glibc keeps what each thread has freed, so a server's size would creep up to the sum of their peaks."""
    if _trim:
        _trim(0)
