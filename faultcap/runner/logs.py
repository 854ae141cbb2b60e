"""Carries what processes write into the journal, within a limit for each."""

import codecs

from faultcap.limits import limit
from faultcap.runner.processes import Process
from faultcap.runner.recorder import Recorder
from faultcap.spec.journal import Logged


class Log:
    def __init__(self, service: str, process: Process, recorder: Recorder) -> None:
        self._service = service
        self._process = process
        self._recorder = recorder
        self._offset = 0
        self._room = limit("log_bytes")
        self._decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")

    def collect(self, *, flush: bool = False) -> None:
        """Past the limit only a flush adds anything, so the journal keeps a flood's start and its end."""
        if self._offset >= self._room and not flush:
            return
        data, written = self._process.log_from(self._offset)
        if data:
            truncated = len(data) < written - self._offset
            self._recorder.add(Logged(service=self._service, text=self._decoder.decode(data), truncated=truncated))
        self._offset = written
