"""Runs test modules as `python3 -m unittest` does, and tells CTest if every test was skipped."""

import os
import sys
import unittest

SKIPPED = 77

# The tests read what other tools print. Those translate it, or warn of a locale that is not there.
os.environ["LC_ALL"] = "C.UTF-8"
os.environ.pop("LANGUAGE", None)
# With this, GDB and LLVM would ask a server for debug information.
os.environ.pop("DEBUGINFOD_URLS", None)


class Result(unittest.TextTestResult):
    passed = 0

    def addSuccess(self, test):
        super().addSuccess(test)
        self.passed += 1


class Runner(unittest.TextTestRunner):
    resultclass = Result


result = unittest.main(module=None, testRunner=Runner, exit=False).result
if not result.wasSuccessful():
    sys.exit(1)
if not result.passed:
    sys.exit(SKIPPED if result.skipped else "No test ran.")
