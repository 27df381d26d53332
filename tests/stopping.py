"""Stop a run at a known point, however busy the machine is."""

import threading
import time
from concurrent.futures import Future


def start_held(start, *arguments, **options):
    """Start a run, and return it after its first iterations. It goes no further until stopped."""
    started, held = Future(), threading.Event()

    def hold(status):
        if status.iteration and not held.is_set():
            held.set()
            while started.result().snapshot().attrs["status"] != "stopped":
                time.sleep(0.01)

    run = start(*arguments, progress=hold, **options)
    started.set_result(run)
    while not (held.wait(0.01) or run.done):
        pass
    return run
