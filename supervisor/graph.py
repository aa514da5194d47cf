"""The order in which components depend on each other."""

from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter


def dependency_order(needs: Mapping[str, Sequence[str]]) -> list[str]:
    """Names, each after all that it needs. Refuses unknown names and cycles."""
    for name, needed in needs.items():
        for other in needed:
            if other not in needs:
                raise ValueError(
                    f"{name} needs {other}, which is not a component. The components are: {', '.join(needs)}."
                )
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = " needs ".join(reversed(error.args[1]))
        raise ValueError(f"The dependencies form a cycle: {cycle}. Remove one of these needs.") from None
