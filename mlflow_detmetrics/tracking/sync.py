"""Delivers what earlier processes left in the spool."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import replace

from .address import current_address, public_uri
from .courier import Courier
from .parcel import Parcel, now
from .spool import Mailbox, mailboxes, spool_folder


def sync() -> Iterator[tuple[int, str | None]]:
    """For each mailbox with work in it: the parcels delivered, and the problem, if there is one."""
    configured = current_address().tracking_uri
    unreachable: set[str] = set()
    for mailbox in mailboxes(spool_folder()):
        try:
            address = mailbox.read_address()
        except (OSError, msgspec.DecodeError) as error:
            yield 0, f"{mailbox.folder} cannot be read: {error}."
            continue
        if address.tracking_uri in unreachable:
            continue
        # The spool holds no credentials. Those of the configured store go to that store alone.
        is_configured = public_uri(configured) == address.tracking_uri
        target = replace(address, tracking_uri=configured) if is_configured else address
        mailbox.retry_refused()
        if mailbox.claim():
            _end_killed_run(mailbox)
        waiting = len(mailbox.waiting())
        courier = Courier(mailbox, target, in_training=False)
        courier.close()
        courier.wait()
        if courier.outage:
            unreachable.add(address.tracking_uri)
        if waiting:
            yield max(waiting - len(mailbox.waiting() + mailbox.refused()), 0), courier.problem


def _end_killed_run(mailbox: Mailbox) -> None:
    """Only a run that its job never got to start: any other may have been resumed."""
    is_unstarted = mailbox.waiting() and mailbox.read_address().run_id is None
    if is_unstarted and not mailbox.holds_end_of_run():
        mailbox.put(Parcel(kind="end", status="KILLED", timestamp=now()), replaceable=False)
