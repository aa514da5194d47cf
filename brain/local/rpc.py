"""llama.cpp's RPC back end. As a program it lends this machine's memory at HOST:PORT, until its input closes."""

import ctypes
import os
import sys
import threading

from brain.local.llama import ggml
from brain.resources import cpu_budget

_POINTER, _TEXT, _SIZE = ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t
_backend_named = ggml("ggml_backend_reg_by_name", _POINTER, _TEXT)
_function_of = ggml("ggml_backend_reg_get_proc_address", _POINTER, _POINTER, _TEXT)
_device_of = ggml("ggml_backend_reg_dev_get", _POINTER, _POINTER, _SIZE)

MISSING = "This llama-cpp-python was built without RPC. Install it again from Craftdeck's requirements.txt."


def is_built() -> bool:
    return bool(_backend_named(b"RPC"))


def device(address: str) -> int | None:
    """The lender at HOST:PORT, if it answers. It is not registered with llama.cpp, so no other model will use it."""
    connect = ctypes.CFUNCTYPE(_POINTER, _TEXT)(_function_of(_backend_named(b"RPC"), b"ggml_backend_rpc_add_server"))
    return _device_of(server, 0) if (server := connect(address.encode())) else None


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)


def serve(address: str) -> None:
    if not is_built():
        sys.exit(MISSING)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    function = _function_of(_backend_named(b"RPC"), b"ggml_backend_rpc_start_server")
    start = ctypes.CFUNCTYPE(None, _TEXT, _TEXT, _SIZE, _SIZE, _POINTER)(function)
    start(address.encode(), None, cpu_budget(), 1, (_POINTER * 1)(_device_of(_backend_named(b"CPU"), 0)))
    sys.exit(f"Cannot listen on {address}. It must be an address of this machine, with a free port.")


if __name__ == "__main__":
    serve(sys.argv[1])
