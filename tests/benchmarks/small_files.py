"""Small files that are made to be costly."""

import re

from harness import duration, heading, line, shown
from readers.test_bombs import BOMBS, SLOW_BOMBS, tried


def small_files():
    heading("Costly files under 5 MB (targets: 10 s and 1,000 MB)", "File", "Outcome", "Time", "Peak MB")
    for name, (make, expected) in (BOMBS | SLOW_BOMBS).items():
        message, seconds, megabytes = tried(name, make)
        time, peak = duration(seconds) + ", missed" * (seconds > 10), shown(megabytes) + ", missed" * (megabytes > 1000)
        line(name, "read" if message == "read" else "refused", time, peak)
        assert re.search(expected, message), message
