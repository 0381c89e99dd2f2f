"""A player's board, on a virtual clock: its clocks, and a card that a power cut can tear."""

import errno
from dataclasses import dataclass
from random import Random

from player_agent.folder import ITSELF, MemoryFolder


class Interrupted(BaseException):
    """The process or the power died at this operation. No handler in the agent may see it."""


@dataclass
class _File:
    data: bytes
    synced: bytes = b""


class Card:
    """A folder that promises no more than POSIX does.

    What was not synced is kept, lost or torn at random by `cut_power`, each change of name on its own.
    """

    def __init__(self, random: Random) -> None:
        self._random = random
        self._files: dict[str, _File] = {}
        self._durable: dict[str, _File] = {}
        self._changes: list[dict[str, _File | None]] = []
        self.is_read_only = self.is_full = False
        self.writes = 0
        self.operations_left: int | None = None  # At 0, the next operation raises `Interrupted`.

    def names(self) -> list[str]:
        return list(self._files)

    def read(self, name: str) -> bytes:
        return self._file(name).data

    def write(self, name: str, data: bytes) -> None:
        self._operate()
        if name not in self._files:
            self._change({name: _File(b"")})
        if self.is_full:
            raise OSError(errno.ENOSPC, "No space left on device")
        self._files[name].data = data
        self.writes += 1

    def append(self, name: str, data: bytes) -> None:
        self.write(name, (self.read(name) if name in self._files else b"") + data)

    def rename(self, name: str, new_name: str) -> None:
        self._operate()
        self._change({name: None, new_name: self._file(name)})

    def remove(self, name: str) -> None:
        self._operate()
        self._change({name: None})

    def sync(self, name: str) -> None:
        self._operate()
        if name == ITSELF:
            self._durable, self._changes = dict(self._files), []
        else:
            self._file(name).synced = self.read(name)

    def damage(self, name: str, data: bytes) -> None:
        """Let a file's content rot into `data`."""
        self._files[name].data = self._files[name].synced = data

    def cut_power(self) -> None:
        for change in self._changes:
            if self._random.random() < 0.5:
                _apply(change, self._durable)
        for file in self._durable.values():
            if file.data != file.synced:
                file.data = file.synced = file.data[: self._random.randint(0, len(file.data))]
        self._durable = {name: _File(file.data, file.data) for name, file in self._durable.items()}
        self._files, self._changes = dict(self._durable), []

    def _file(self, name: str) -> _File:
        if name not in self._files:
            raise FileNotFoundError(errno.ENOENT, "No such file or directory", name)
        return self._files[name]

    def _change(self, change: dict[str, _File | None]) -> None:
        _apply(change, self._files)
        self._changes.append(change)

    def _operate(self) -> None:
        if self.operations_left is not None:
            self.operations_left -= 1
            if self.operations_left < 0:
                self.operations_left = None
                raise Interrupted
        if self.is_read_only:
            raise OSError(errno.EROFS, "Read-only file system")


def _apply(change: dict[str, _File | None], files: dict[str, _File]) -> None:
    for name, file in change.items():
        if file is None:
            files.pop(name, None)
        else:
            files[name] = file


class Machine:
    """A `player_agent.host.Host`. `true_ms` is the virtual time, which its owner moves on."""

    def __init__(self, true_ms: int, random: Random) -> None:
        self._random = random
        self.true_ms = true_ms
        self.card = Card(random)
        self.drift_ppm = 0  # How fast the crystal runs.
        self.hardware_error_ms: int | None = None  # None: the board has no hardware clock.
        self.reboot()

    def reboot(self, wall_ms: int | None = None) -> None:
        """Lose power, and come up with the clock at `wall_ms`, or else synchronised."""
        self.card.cut_power()
        self.ram = MemoryFolder()
        self.os_boot = f"{self._random.getrandbits(48):012x}"
        self._booted_ms = self.true_ms
        self.set_clock(wall_ms)

    def set_clock(self, wall_ms: int | None = None) -> None:
        """Step the system clock to `wall_ms`, or else have NTP step it to the truth."""
        self._is_synchronised = wall_ms is None
        self._wall_base_ms = (self.true_ms if wall_ms is None else wall_ms) - self.uptime_ms()

    def true_ms_at(self, uptime_ms: int) -> int:
        """The first instant by which the uptime has reached `uptime_ms`."""
        return self._booted_ms - (-uptime_ms * 10**6 // (10**6 + self.drift_ppm))

    def uptime_ms(self) -> int:
        return (self.true_ms - self._booted_ms) * (10**6 + self.drift_ppm) // 10**6

    def wall_ms(self) -> int:
        return self._wall_base_ms + self.uptime_ms()

    def is_synchronised(self) -> bool:
        return self._is_synchronised

    def hardware_ms(self) -> int | None:
        return None if self.hardware_error_ms is None else self.true_ms + self.hardware_error_ms
