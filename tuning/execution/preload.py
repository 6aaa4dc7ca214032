"""A private Ray's workers import this as they start, while the driver is still getting ready."""

import gc

gc.disable()  # importing makes millions of objects that never become garbage
from . import tune  # noqa: E402, F401

gc.freeze()
gc.enable()
