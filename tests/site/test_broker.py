from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from queue import Empty

from kombu import Connection

from faultcap_site.broker import Transport


def test_a_worker_never_reads_half_a_message(tmp_path):
    folders = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(tmp_path))
    sender, receiver = (Connection(transport=Transport, transport_options=folders).channel() for _ in range(2))
    messages, received = [{"number": number, "padding": "x" * 100_000} for number in range(300)], []

    with ThreadPoolExecutor(1) as pool:
        sending = pool.submit(lambda: [sender._put("runs", message) for message in messages])
        while len(received) < len(messages) and not (sending.done() and sending.exception()):
            with suppress(Empty):
                received.append(receiver._get("runs"))

    assert sorted(received, key=lambda message: message["number"]) == messages
