"""Keeps the answers to requests from pages whose clock stands.

A request takes 10 ms of virtual time, but none if its answer arrives before time is advanced, and it could
arrive between any two inputs. Either would be up to the machine.
"""

from orchard_gym.envs.gui.browser.channel import Channel
from orchard_gym.envs.gui.browser.chromium import Message


class Delivery:
    def __init__(self, channel: Channel) -> None:
        self.is_holding = False
        self._channel = channel
        self._held: list[tuple[Message, str, str, Message]] = []

    @property
    def held_requests(self) -> set[str]:
        """By the ids that the `Network` domain gives them."""
        return {paused.get("networkId", "") for paused, *_ in self._held}

    def hold(self) -> None:
        self.is_holding = True

    def release(self) -> None:
        """What is held, and all that comes until the next `hold`."""
        self.is_holding = False
        self.flush()

    def flush(self) -> None:
        """Only what is held now."""
        held, self._held = self._held, []
        for paused, method, session, params in held:
            self._channel.tell(method, session, requestId=paused["requestId"], **params)

    def send(self, paused: Message, method: str, session: str, params: Message, *, is_urgent: bool) -> None:
        """An urgent answer takes the earlier ones along, so that they keep their order."""
        self._held.append((paused, method, session, params))
        if is_urgent or not self.is_holding:
            self.flush()
