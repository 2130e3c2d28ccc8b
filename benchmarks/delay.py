"""A TCP proxy on loopback that makes a server seem far away."""

from __future__ import annotations

import asyncio
import contextlib
import functools
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

LOOPBACK = "127.0.0.1"
CHUNK = 2**20


@contextlib.contextmanager
def delaying_proxy(port: int, round_trip: float) -> Iterator[int]:
    """Yields a port that leads to `port`. Connecting takes a round trip, and then each byte half of one on its way."""
    listening: Future[int] = Future()
    stop: Future[None] = Future()

    async def serve() -> None:
        relay = functools.partial(_relay, port, round_trip)
        server = await asyncio.start_server(relay, LOOPBACK, 0, limit=CHUNK, backlog=1024)
        listening.set_result(server.sockets[0].getsockname()[1])
        await asyncio.wrap_future(stop)
        server.close()

    with ThreadPoolExecutor(1) as pool:
        pool.submit(asyncio.run, serve())
        try:
            yield listening.result(timeout=10)
        finally:
            stop.set_result(None)


async def _relay(port: int, round_trip: float, from_client: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
    # The system has accepted the connection at once, so the first bytes wait for the time that it would have taken.
    connected = asyncio.get_running_loop().time() + round_trip
    with contextlib.closing(client), contextlib.suppress(OSError, asyncio.CancelledError):
        from_server, server = await asyncio.open_connection(LOOPBACK, port, limit=CHUNK)
        with contextlib.closing(server):
            await asyncio.gather(
                _carry(from_client, server, connected, round_trip / 2),
                _carry(from_server, client, connected, round_trip / 2),
            )


async def _carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, start: float, delay: float) -> None:
    """Reads on while earlier bytes are under way, so the delay does not limit the bandwidth."""
    loop = asyncio.get_running_loop()
    under_way: deque[bytes] = deque()

    def deliver() -> None:
        data = under_way.popleft()  # Timers that are due at the same time fire in any order.
        if not writer.is_closing():
            writer.write(data)

    with contextlib.suppress(OSError):
        while data := await reader.read(CHUNK):
            under_way.append(data)
            loop.call_at(max(loop.time(), start) + delay, deliver)
    await asyncio.sleep(max(start - loop.time(), 0) + delay)
    while under_way:
        await asyncio.sleep(0)
    with contextlib.suppress(OSError):
        writer.write_eof()
