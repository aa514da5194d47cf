"""A server that answers pings, greets each login by name, and then echoes."""

import asyncio
import json
import sys

STATUS = {
    "version": {"name": "1.18.2", "protocol": 758},
    "players": {"max": 20, "online": 0},
    "description": {"text": "The real server"},
}


async def packet(reader):
    return await reader.readexactly((await reader.readexactly(1))[0])


async def serve(reader, writer):
    handshake, second = await packet(reader), await packet(reader)
    if handshake[-1] == 1:
        text = json.dumps(STATUS, separators=(",", ":")).encode()
        writer.write(bytes([len(text) + 2, 0, len(text)]) + text)
    else:
        name = second[2 : 2 + second[1]]
        print("login", name.decode(), flush=True)
        writer.write(bytes([len(name) + 2, 2, len(name)]) + name)
        while data := await reader.read(65536):
            writer.write(data)
            await writer.drain()
    writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", int(sys.argv[1]))
    print("Done", flush=True)
    await server.serve_forever()


asyncio.run(main())
