"""Maps the memory that the TaskManager shares with this worker."""

import base64
import mmap
from typing import Any


class HostRegion:
    """Shared memory of the host."""

    def __init__(self, path: str, size: int) -> None:
        with open(path, "r+b") as file:
            self.memory: Any = mmap.mmap(file.fileno(), size)

    def close(self) -> None:
        self.memory = None


class DeviceRegion:
    """Memory of the GPU, as a CuPy array of bytes."""

    def __init__(self, handle: str, size: int) -> None:
        import cupy

        self._address = cupy.cuda.runtime.ipcOpenMemHandle(base64.b64decode(handle))
        pointer = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(self._address, size, self), 0)
        self.memory: Any = cupy.ndarray((size,), cupy.uint8, pointer)

    def close(self) -> None:
        import cupy

        self.memory = None
        cupy.cuda.runtime.ipcCloseMemHandle(self._address)


class Regions:
    """The mapped region of each slot. It stays mapped until a request names another."""

    def __init__(self) -> None:
        self._mapped: dict[int, tuple[dict[str, Any], HostRegion | DeviceRegion]] = {}

    def memory(self, slot: int, place: dict[str, Any]) -> Any:
        if slot in self._mapped and self._mapped[slot][0] != place:
            self._mapped.pop(slot)[1].close()
        if slot not in self._mapped:
            self._mapped[slot] = (
                place,
                DeviceRegion(**place) if "handle" in place else HostRegion(**place),
            )
        return self._mapped[slot][1].memory
