"""Each program here has one line marked "slow". With the argument "repaired" it does without."""

import sys
import time

REPAIRED = sys.argv[1:] == ["repaired"]


def timed(function, size):
    start = time.process_time()
    result = function(size)
    print(result, f"{time.process_time() - start:.3f} s")
