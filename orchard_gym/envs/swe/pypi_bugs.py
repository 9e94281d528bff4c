from orchard_gym.core.tasks import Taskset


def load() -> Taskset:
    raise NotImplementedError
