"""Real limits for a child process, set between fork and exec."""

import ctypes
import os

from tests.support.capabilities import resource_limits

_DROP_FROM_BOUNDING_SET = 24
_OVERRIDE_PERMISSIONS, _READ_ANYTHING = 1, 2


def as_ordinary_user():
    """Make file permissions count, which they do not for root."""
    if os.geteuid() == 0:
        for capability in (_OVERRIDE_PERMISSIONS, _READ_ANYTHING):
            assert ctypes.CDLL(None).prctl(_DROP_FROM_BOUNDING_SET, capability, 0, 0, 0) == 0


def with_room_for(size):
    """Writes fail once a file has `size` bytes, as on a full disk."""
    resource = resource_limits()
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
