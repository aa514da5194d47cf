from brain.routing.breaker import Breaker


class Clock:
    now = 100.0

    def __call__(self):
        return self.now


def test_it_opens_rests_longer_after_each_failed_trial_and_closes_on_success():
    clock = Clock()
    breaker = Breaker(clock)
    breaker.failed("down")
    assert (breaker.health, breaker.retry_in) == ("unsteady", 0)
    for _ in range(30):  # requests that were in flight together
        breaker.failed("down")
    rests = []
    for _ in range(7):
        rests.append(breaker.retry_in)
        clock.now += breaker.retry_in
        breaker.failed("down")
    assert rests == [2, 4, 8, 16, 32, 60, 60]
    breaker.succeeded()
    assert (breaker.health, breaker.retry_in, breaker.last_error) == ("healthy", 0, None)


def test_one_trial_runs_at_a_time_and_an_abandoned_one_does_not_block_the_next():
    clock = Clock()
    breaker = Breaker(clock)
    for _ in range(3):
        breaker.failed("down")
    clock.now += 2
    breaker.began(600)
    assert breaker.retry_in == 600
    breaker.ended()
    assert breaker.retry_in == 2
