from supervisor.keeper.tree import new_tag


def make_tag(owner: int, job: int, patience: float) -> int:
    return new_tag(owner, job, patience)
