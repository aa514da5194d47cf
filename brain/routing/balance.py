"""The order in which routes are tried: by rank, then sharing the load, while each bot keeps to its own."""

import time
from collections import Counter, OrderedDict

from brain.routing.route import Route, Target

_REMEMBERED = 4096

Habit = tuple[str, str]  # a bot, and the model name that it asks for


class Balancer:
    def __init__(self) -> None:
        self._homes: OrderedDict[Habit, str] = OrderedDict()  # where its prompts are cached

    def order(self, targets: list[Target], habit: Habit | None) -> list[Target]:
        if len(targets) == 1:
            return targets
        home = self._homes.get(habit) if habit else None
        residents = Counter(route for (_, name), route in self._homes.items() if habit and name == habit[1])

        def preference(target: Target) -> tuple[float, ...]:
            route = target.route
            sharing = (route.name != home, residents[route.name], route.queue.load, route.last_turn)
            return (target.standing != "ready", route.settings.rank, *sharing)

        return sorted(targets, key=preference)

    def sending(self, route: Route, habit: Habit | None) -> None:
        route.last_turn = time.monotonic()
        if habit:
            self._homes[habit] = route.name
            self._homes.move_to_end(habit)
            if len(self._homes) > _REMEMBERED:
                self._homes.popitem(last=False)
