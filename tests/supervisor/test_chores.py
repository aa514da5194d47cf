import queue
import threading

from common.threads import Chore
from tests.support.waiting import wait_for


def test_a_chore_outlives_a_fault_and_does_what_was_asked_before_its_end(caplog):
    calls, go_on = queue.SimpleQueue(), threading.Event()

    def work():
        calls.put(threading.current_thread())
        go_on.wait()
        raise ValueError("a fault")

    chore = Chore("chore", work, every=0.01)
    chore.start()
    thread = calls.get(timeout=60)
    chore.wake()
    chore.close()
    go_on.set()
    wait_for(lambda: not thread.is_alive())
    assert (calls.qsize(), caplog.text.count("ValueError: a fault")) == (1, 2)
