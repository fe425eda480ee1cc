"""Settings for all tests."""

import signal


def pytest_configure():
    # A shell's background job ignores SIGINT, and the programs that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
