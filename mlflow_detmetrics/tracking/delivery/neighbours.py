"""The queues of one run, which several processes on this machine may be logging to."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import filelock

from .encoding import UnreadableError
from .spool import Kind, Queue, queue_folders, spool_folder
from .uploads import Part


def waiting_numbers(run_id: str, own: Queue | None = None) -> list[Part]:
    """The numbers and checkpoints that have been logged to a run and not yet sent, oldest first."""
    found: list[Part] = []
    for queue in _queues_of(run_id, own):
        found += [each for each in queue.readable(Kind.NUMBERS) if isinstance(each, Part)]
        found += queue.format_1_checkpoints()
    return sorted(found, key=lambda upload: upload.timestamp)


@contextmanager
def sole_sender(own: Queue, lock_name: str) -> Iterator[None]:
    """Keep the run's other senders out, since MLflow cannot read and write a tag in one step.

    Each takes this lock in every queue of the run that it sees, and of any two, one sees the other.
    """
    queues = _queues_of(own.address.run_id, own)
    with ExitStack() as stack:
        for queue in queues:
            if queue is not own:  # The lock would bring back a folder that has just been removed.
                stack.callback(queue.remove_if_abandoned)
            with suppress(OSError):  # Without a disk, there is nothing to share.
                stack.enter_context(filelock.FileLock(queue.folder / f"{lock_name}.lock"))
        yield


def has_leftovers(spool: Path) -> bool:
    """Whether a job that has ended left something that is not being sent."""
    for queue in _readable_queues(spool):
        if queue.names() and queue.claim():
            queue.release()
            return True
    return False


def _queues_of(run_id: str | None, own: Queue | None) -> list[Queue]:
    spool, queues = own.folder.parent if own else spool_folder(), {own.folder: own} if own else {}
    for queue in _readable_queues(spool) if run_id else ():
        if queue.address.run_id == run_id:
            queues.setdefault(queue.folder, queue)
    return [queues[folder] for folder in sorted(queues)]


def _readable_queues(spool: Path) -> Iterator[Queue]:
    for folder in queue_folders(spool):
        with suppress(UnreadableError):
            yield Queue.open(folder)
