"""The queue of requests, and the processes that label them while the server goes on answering."""

import asyncio
import math
import traceback
from collections import deque
from collections.abc import Awaitable, Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from http import HTTPStatus
from typing import NamedTuple

from emotune.inference.server.jobs import Answer, Job, answers, loaded
from emotune.parallel import become_worker, process_context
from emotune.settings import Seconds

# Short requests that wait together share the networks' pass, as a folder's clips do.
BATCH_JOBS, BATCH_BYTES = 12, 2**21
FAILED = Answer.refusal(HTTPStatus.INTERNAL_SERVER_ERROR, "Labelling failed. The server's log says why.")


class Waiting(NamedTuple):
    job: Job
    has_left: Callable[[], Awaitable[bool]]
    answer: "asyncio.Future[Answer]"


class Workers:
    def __init__(self, run: str, count: int, longest: Seconds) -> None:
        self.run, self.longest = run, longest
        self.waiting: deque[Waiting] = deque()
        self.arrived, self.idle = asyncio.Event(), count
        self.pools = [self._started() for _ in range(count)]

    def _started(self) -> ProcessPoolExecutor:
        """A pool of one, so that a process that dies takes only its own requests with it."""
        pool = ProcessPoolExecutor(1, process_context(), become_worker)
        pool.submit(_load, self.run).result()
        return pool

    def close(self) -> None:
        for pool in self.pools:
            for process in list(pool._processes.values()):  # one may be deep in a recording that nobody waits for
                process.kill()
            pool.shutdown(cancel_futures=True)

    async def answer(self, job: Job, has_left: Callable[[], Awaitable[bool]]) -> Answer:
        self.waiting.append(entry := Waiting(job, has_left, asyncio.get_running_loop().create_future()))
        self.arrived.set()
        return await entry.answer

    async def work(self) -> None:
        await asyncio.gather(*map(self._feed, range(len(self.pools))))

    async def _feed(self, number: int) -> None:
        while True:
            while not self.waiting:
                self.arrived.clear()
                await self.arrived.wait()
            batch = self._batch()
            self.idle -= 1
            await self._label(number, batch)
            self.idle += 1
            batch.clear()  # or an idle server would keep the last recordings

    async def _label(self, number: int, batch: list[Waiting]) -> None:
        wanted = [entry for entry in batch if not await entry.has_left()]
        found = await self._answers(number, [entry.job for entry in wanted]) if wanted else []
        by_future = {entry.answer: answer for entry, answer in zip(wanted, found, strict=True)}
        for entry in batch:
            if not entry.answer.done():
                entry.answer.set_result(by_future.get(entry.answer, FAILED))

    def _batch(self) -> list[Waiting]:
        """The first request, and those behind it that can share its pass, up to an idle worker's share of the queue."""
        share = 1 if loaded(self.run).is_per_speaker else math.ceil(len(self.waiting) / self.idle)
        batch = [self.waiting.popleft()]
        room = BATCH_BYTES - batch[0].job.size
        while len(batch) < min(share, BATCH_JOBS) and self.waiting[0].job[1:] == batch[0].job[1:]:
            if (room := room - self.waiting[0].job.size) < 0:
                break
            batch.append(self.waiting.popleft())
        return batch

    async def _answers(self, number: int, jobs: list[Job]) -> list[Answer]:
        """After a failure each job is tried alone, so that only its cause gets an error."""
        for is_last in (False, True):
            try:
                return await asyncio.wrap_future(self.pools[number].submit(answers, self.run, jobs, self.longest))
            except Exception as error:
                traceback.print_exc()
                if isinstance(error, BrokenProcessPool):
                    with suppress(BrokenProcessPool, OSError):  # with no memory to spare, the next request tries again
                        broken, self.pools[number] = self.pools[number], self._started()
                        broken.shutdown()
                if len(jobs) > 1:
                    return [answer for job in jobs for answer in await self._answers(number, [job])]
                if is_last or not isinstance(error, BrokenProcessPool):
                    break
        return [FAILED]


def _load(run: str) -> None:
    loaded(run)
