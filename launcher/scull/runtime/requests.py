"""Makes a failed request to the servers fail the job. Paddle only logs it, and goes on.

A push is then lost, and a pull leaves stale values. The process's standard error must be its log.
"""

from __future__ import annotations

import ctypes
import os
import re
import threading
import time
from contextlib import suppress

from scull.errors import ScullError, quote_output
from scull.process.roles import give_up
from scull.runtime.engine import LIBRARY

_SECONDS_BETWEEN_LOOKS = 0.2
_ERROR_LEVEL = 2
_ERROR = re.compile(rb"E\d{4} [\d:.]+ +\d+ ([\w.]+):\d+\] (.*)")
_CLIENT_FILES = (b"brpc_ps_client.cc", b"fleet.cc")


class RequestWatch:
    """Paddle logs a failure before it returns from the call that waits for that request."""

    def __init__(self) -> None:
        _forbid_retries()
        least_level = ctypes.c_int32.in_dll(LIBRARY, "_ZN3fLI17FLAGS_minloglevelE")
        least_level.value = min(least_level.value, _ERROR_LEVEL)
        self._counts = (ctypes.c_int64 * 4).in_dll(
            LIBRARY, "_ZN6google10LogMessage13num_messages_E"
        )
        self._earlier_errors = self._harmless_errors = self._counts[_ERROR_LEVEL]
        self._earlier_bytes = os.fstat(2).st_size
        # After a failed pull of rows, Paddle sleeps for minutes in the thread that asked.
        threading.Thread(target=self._keep_looking, daemon=True).start()

    def require_answers(self) -> None:
        """Raises if any request of this process has failed so far."""
        errors = self._counts[_ERROR_LEVEL]
        if errors == self._harmless_errors:
            return
        logged = []
        with suppress(OSError), open("/proc/self/fd/2", "rb") as log:
            log.seek(self._earlier_bytes)
            logged = [found for line in log for found in _ERROR.findall(line)]
        failures = [words for file, words in logged if file in _CLIENT_FILES]
        # An error that is not in the log, as when the disk is full, may have been a failure.
        if failures or len(logged) < errors - self._earlier_errors:
            said = [words.decode(errors="replace") for words in failures[:1]]
            raise ScullError(
                "request-failed",
                f"a push or pull failed, so an update may be lost{quote_output(said)}",
                "check the servers and the network, and resume from the last checkpoint",
            )
        self._harmless_errors = errors

    def _keep_looking(self) -> None:
        try:
            while True:
                time.sleep(_SECONDS_BETWEEN_LOOKS)
                self.require_answers()
        except ScullError as error:
            give_up(error)


def wait_without_limit() -> None:
    """Paddle would give up on a load or a save after 500 s. A run has its own rule for stalls."""
    flag = "_ZN6paddle11distributed12paddle_flags24FLAGS_pserver_timeout_msE"
    ctypes.c_int32.in_dll(LIBRARY, flag).value = -1


def _forbid_retries() -> None:
    """The RPC library sends a request again if the answer is lost, so a push could count twice.

    Paddle has no setting for it. The library asks its default policy, whose one method is replaced
    here by a C function that takes no arguments and gives 0. One in Python would need the GIL.
    """
    default_policy = LIBRARY._ZN4brpc18DefaultRetryPolicyEv
    default_policy.restype = ctypes.POINTER(ctypes.POINTER(ctypes.c_void_p))
    policy = default_policy()
    for index in range(len(_POLICY_METHODS)):
        _POLICY_METHODS[index] = policy[0][index]
    retries = LIBRARY._ZNK4brpc14RpcRetryPolicy7DoRetryEPKNS_10ControllerE
    index = list(_POLICY_METHODS).index(ctypes.cast(retries, ctypes.c_void_p).value)
    _POLICY_METHODS[index] = ctypes.cast(ctypes.CDLL(None).sched_yield, ctypes.c_void_p)
    policy[0] = _POLICY_METHODS


# Two destructors, and the method. The library uses this table for as long as the process lives.
_POLICY_METHODS = (ctypes.c_void_p * 3)()
