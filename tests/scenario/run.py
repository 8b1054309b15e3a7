"""Runs test modules as `python3 -m unittest` does, and tells CTest if every test was skipped."""

import sys
import unittest

SKIPPED = 77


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
