import asyncio

from hypothesis import given
from hypothesis import strategies as st

from brain.routing.failures import RouteFailure
from brain.routing.queue import FairQueue

STEPS = st.lists(
    st.tuples(st.sampled_from(["arrive", "arrive", "cancel", "finish", "run"]), st.integers(0, 9)), max_size=60
)


@given(STEPS)
def test_no_order_of_arrivals_and_departures_loses_a_slot_or_breaks_a_limit(steps):
    async def play():
        queue, requests = FairQueue("route", 2), []

        async def request(caller, finished):
            async with queue.turn(caller, 3, 600):
                await finished.wait()

        for step, number in steps:
            if step == "arrive":
                finished = asyncio.Event()
                requests.append((asyncio.create_task(request(f"bot{number % 3}", finished)), finished))
            elif step == "run":
                await asyncio.sleep(0)
            elif requests:
                task, finished = requests[number % len(requests)]
                task.cancel() if step == "cancel" else finished.set()
            assert queue.active <= 2 and queue.waiting <= 3
            assert not queue.waiting or queue.active == 2
        for _, finished in requests:
            finished.set()
        outcomes = await asyncio.gather(*(task for task, _ in requests), return_exceptions=True)
        assert all(
            outcome is None or isinstance(outcome, RouteFailure | asyncio.CancelledError) for outcome in outcomes
        )
        assert (queue.active, queue.waiting) == (0, 0)

    asyncio.run(play())
