"""The runs that one training logs to."""

from collections.abc import Iterator
from contextlib import contextmanager

from ..tracking.client.address import Address, current_address
from ..tracking.open_runs import open_runs
from ..tracking.run_logger import RunLogger


class JobRuns:
    """`own_id` is that of the run which it has started because there was no other."""

    def __init__(self, chosen_id: str | None) -> None:
        self._chosen_id, self._loggers = chosen_id, set[RunLogger]()
        self.own_id: str | None = None

    def address(self, frameworks_id: str | None, uri: str | None) -> Address:
        """The user's choice, else the framework's run, else the active one, else our own."""
        address = current_address(self._chosen_id or frameworks_id, tracking_uri=uri)
        return address if address.run_id else current_address(self.own_id, tracking_uri=uri)

    @contextmanager
    def logger(self, address: Address) -> Iterator[RunLogger]:
        with open_runs.logger(address) as logger:
            self._loggers.add(logger)
            logger.ends_run |= address.run_id == self.own_id
            yield logger

    def finish(self, *, failed: bool) -> None:
        used, self._loggers = self._loggers, set()
        ids = {logger.address.run_id for logger in used} - {None}
        reopened = (each for each in open_runs.all() if each.address.run_id in ids)
        open_runs.finish({*used, *reopened}, "FAILED" if failed else "FINISHED")
        for logger in used:
            if logger.ends_run:
                self.own_id = logger.address.run_id
