"""A progress bar on stderr."""

import sys

_WIDTH = 30


def show_progress(title: str, done: int, total: int) -> None:
    """A terminal sees the bar grow. A log gets only the last line."""
    stream = sys.stderr
    if stream is None or not (done == total or stream.isatty()):
        return
    bar = "#" * (_WIDTH * done // total)
    start, end = "\r" * stream.isatty(), "\n" * (done == total)
    print(f"{start}{title} [{bar:{_WIDTH}}] {done}/{total}", end=end, file=stream, flush=True)
