"""One bot's feed, passed on to its viewers, from a real socket."""

import asyncio
import json

from panel.watch.broadcast import MAX_FRAMES_BEHIND, Broadcast


async def read_until(viewer, key):
    """All that the viewer has been told is in view, once that includes `key`."""
    in_view = {}
    while key not in in_view:
        in_view |= json.loads((await anext(viewer)).removeprefix(b"data: "))
    return in_view


def test_a_slow_viewer_is_dropped_and_a_late_one_gets_what_is_still_in_view(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # a socket's path must be short

    async def watch():
        connections = asyncio.Queue()
        async with await asyncio.start_unix_server(lambda _, writer: connections.put_nowait(writer), "feed.sock"):
            broadcast = Broadcast(tmp_path, lambda: "a story", with_chat=False)
            quick, slow = broadcast.add_viewer(), broadcast.add_viewer()
            bot = await connections.get()
            for number in range(MAX_FRAMES_BEHIND + 1):
                bot.write(json.dumps({f"entity {number}": "here", f"entity {number - 1}": None}).encode() + b"\n")
                await read_until(quick, f"entity {number}")
            assert [frame async for frame in slow] == []
            assert len(broadcast.viewers) == 1
            late = await read_until(broadcast.add_viewer(), "reset")
            assert late == {"reset": True, "story": "a story", f"entity {MAX_FRAMES_BEHIND}": "here"}
            bot.close()

    asyncio.run(asyncio.wait_for(watch(), 30))
