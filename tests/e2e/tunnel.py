"""Carries TCP connections over standard input and output, which `kubectl exec` joins to a pod's.

`tunnel.py listen PORT` accepts them, and `tunnel.py connect PORT` makes each again on loopback.
Pods have no route to this machine, and a socket in a shared folder does not cross into a virtual
machine, so this is the one way that works everywhere.
"""

import asyncio
import itertools
import struct
import sys
from contextlib import suppress

HEADER = struct.Struct("!QI")
"""A connection's number, and the size of the data that follows. With none, it is closed."""


async def main(role, port):
    loop, incoming = asyncio.get_running_loop(), asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(incoming), sys.stdin)
    outgoing, _ = await loop.connect_write_pipe(asyncio.Protocol, sys.stdout)
    writers, tasks, numbers = {}, [], itertools.count()

    async def send(number, reader):
        with suppress(ConnectionError):
            while data := await reader.read(65536):
                outgoing.write(HEADER.pack(number, len(data)) + data)
        outgoing.write(HEADER.pack(number, 0))

    async def accept(reader, writer):
        writers[number := next(numbers)] = writer
        await send(number, reader)

    if role == "listen":
        await asyncio.start_server(accept, port=port)
    while True:
        number, size = HEADER.unpack(await incoming.readexactly(HEADER.size))
        data = await incoming.readexactly(size)
        if data and number not in writers:
            reader, writers[number] = await asyncio.open_connection("127.0.0.1", port)
            tasks.append(asyncio.create_task(send(number, reader)))
        if data:
            writers[number].write(data)
        elif number in writers:
            writers[number].close()


if __name__ == "__main__":
    with suppress(asyncio.IncompleteReadError):
        asyncio.run(main(sys.argv[1], int(sys.argv[2])))
