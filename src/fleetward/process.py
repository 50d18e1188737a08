"""Settings of the operating system's process."""

import resource


def raise_file_limit() -> None:
    """Each connection is an open file, and shells often allow only 1,024 until asked."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else hard
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
