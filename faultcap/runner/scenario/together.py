"""Releases several requests at the same instant."""

import threading
from contextlib import ExitStack, suppress

from faultcap.runner.scenario.delivery import Delivery, Sender
from faultcap.runner.scenario.wire import NoResponse, Wire

# A request this small fits the kernel's buffers, so sending ahead cannot block on a server that reads one at a time.
SENT_AHEAD = 32 * 1024
_HELD_BACK = ("delay", "drop_request", "disconnect")


def carry_together(sender: Sender, deliveries: list[Delivery]) -> list[Exception | None]:
    """What stopped each delivery, if anything did.

    All connect and send everything but their last byte. One thread then sends the last bytes back to back, which puts
    them closer together than waking a thread for each would.
    """
    errors: list[Exception | None] = [None] * len(deliveries)
    released = threading.Event()

    def carry(index: int) -> None:
        released.wait()
        try:
            sender.carry(deliveries[index])
        except Exception as error:
            errors[index] = error

    threads = [threading.Thread(target=carry, args=(index,), daemon=True) for index in range(len(deliveries))]
    with ExitStack() as connections:
        ready = [wire for delivery in deliveries if (wire := _send_ahead(sender, delivery, connections))]
        try:
            for delivery, thread in zip(deliveries, threads, strict=True):
                sender.announce(delivery)
                thread.start()
            for wire in ready:
                wire.restart_clock()
                wire.send()
        finally:
            released.set()
        for thread in threads:
            thread.join()
    return errors


def _send_ahead(sender: Sender, delivery: Delivery, connections: ExitStack) -> Wire | None:
    kinds = {sender.context.recipe.faults[index].kind for index in delivery.faults}
    if kinds.intersection(_HELD_BACK):
        return None
    with suppress(NoResponse):  # Carrying it connects again, and journals why that fails.
        wire = connections.enter_context(sender.connect(delivery))
        if len(wire.unsent) <= SENT_AHEAD:
            wire.send(len(wire.unsent) - 1)
            return wire
    return None
