"""Tank's BFG plugin, with a way from the gun to the aggregator that loses no result.

The stock way is a reader thread, a file and another reader. It loses results in three places:

- Once the run is marked as over, `BfgReader.__next__` stops without handing over the records that it still holds.
- The same mark ends the file's reader, whether or not the writer has finished.
- The file has the time of the answer where that of the request belongs, so a slow answer is dated too late. The
  aggregator then closes a second early, opens it again, and may overwrite the first entry with the second.

An exercise has at most a thousand results, so we hand them over all together when the worker has ended.
"""

from collections.abc import Iterator
from queue import Empty

from yandextank.plugins.Bfg.plugin import Plugin
from yandextank.plugins.Bfg.reader import records_to_df


class LosslessBfg(Plugin):  # type: ignore[misc]  # Tank has no types.
    def get_reader(self) -> Iterator[object]:
        records = []
        while True:
            # Read before the queue is: a worker flushes its results before it ends, so only then is empty final.
            ended = not self.bfg.running()
            try:
                records.append(self.bfg.results.get(timeout=0.05))
            except Empty:
                if ended:
                    break
        if records:
            yield records_to_df(records)

    def _write_results_into_file(self) -> None:
        """The stock reader thread would take results from the same queue."""
