"""WAV and AIFF headers that FFmpeg would take at their word, or misread, and so give the wrong samples."""

import io
import struct
from collections.abc import Iterator
from typing import BinaryIO, Literal, NamedTuple

from emotune.audio.errors import AudioError

PIPED = 0x7FFF0000
"""A program that writes to a pipe cannot go back, and states a size of at least this."""
SLACK = 64
TAGS = (b"TAG", b"ID3", b"id3 ", b"APETAGEX", b"LYRICS", b"LIST")
GSM, EXTENSIBLE = 0x31, 0xFFFE
AU_ENCODINGS = {(7, 8): 1, (6, 8): 27, (1, 16): 3, (1, 24): 4, (1, 32): 5, (3, 32): 6, (3, 64): 7}
"""By WAV's format tag and bits."""


class Layout(NamedTuple):
    """How a family of files lays out its chunks."""

    order: Literal["little", "big"]
    first: int = 12
    name_bytes: int = 4
    size_bytes: int = 4
    counts_header: bool = False
    alignment: int = 2


LAYOUTS = {
    b"RIFF": Layout("little"),
    b"RF64": Layout("little"),
    b"RIFX": Layout("big"),
    b"FORM": Layout("big"),
    b"riff": Layout("little", 40, 16, 8, True, 8),  # Wave64
    b"caff": Layout("big", 8, 4, 8, False, 1),
}


class Chunk(NamedTuple):
    name: bytes
    start: int
    size: int


class Mended:
    """A file as the decoder should see it: some bytes replaced, and nothing past `stop`. The file is not changed."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.name = file, str(getattr(file, "name", ""))
        self.stop = file.seek(0, io.SEEK_END)
        self.patches: dict[int, bytes] = {}
        self.is_truncated = False
        file.seek(0)
        self.magic = file.read(4)
        if self.magic in LAYOUTS:
            self._mend(LAYOUTS[self.magic])
        file.seek(0)

    def tell(self) -> int:
        return self.file.tell()

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        place = offset + (0, self.file.tell(), self.stop)[whence]
        return self.file.seek(min(place, 2 * self.stop)) if place >= 0 else -1  # a damaged index may point anywhere

    def read(self, size: int) -> bytes:
        start = self.file.tell()
        content = self.file.read(max(0, min(size, self.stop - start)))
        for place, patch in self.patches.items():
            first, last = max(place, start), min(place + len(patch), start + len(content))
            if first < last:
                content = content[: first - start] + patch[first - place : last - place] + content[last - start :]
        return content

    def _bytes(self, start: int, count: int) -> bytes:
        self.file.seek(start)
        return self.file.read(count)

    def _chunks(self, layout: Layout, place: int) -> Iterator[Chunk]:
        header = layout.name_bytes + layout.size_bytes
        while place + header <= self.stop:
            head = self._bytes(place, header)
            size = int.from_bytes(head[layout.name_bytes :], layout.order) - header * layout.counts_header
            if not all(32 <= letter < 127 for letter in head[:4]) or size < 0:
                return
            yield Chunk(head[:4], place + header, size)
            place += header + size + -size % layout.alignment

    def _mend(self, layout: Layout) -> None:
        is_wav = self._bytes(8, 4) == b"WAVE"
        if is_wav:  # the decoder shortens a WAV's stated duration to what is there, so only the header can tell
            self.is_truncated = self.stop + SLACK < int.from_bytes(self._bytes(4, 4), layout.order) < PIPED
        chunks = {}
        for chunk in self._chunks(layout, layout.first):
            chunks[chunk.name] = chunk
            if chunk.name in (b"data", b"SSND"):
                break
        else:
            return
        size_at, size_bytes = chunk.start - layout.size_bytes, layout.size_bytes
        if b"ds64" in chunks:
            size_at, size_bytes = chunks[b"ds64"].start + 8, 8
            chunk = chunk._replace(size=int.from_bytes(self._bytes(size_at, 8), "little"))
            self.is_truncated = chunk.start + chunk.size > self.stop + SLACK
        form = self._bytes(chunks[b"fmt "].start, 28) if b"fmt " in chunks else b""
        order = "<" if layout.order == "little" else ">"
        tag, channels, rate, _, block, bits = struct.unpack_from(f"{order}HHIIHH", form.ljust(16, b"\0"))

        is_stale = self._sound_follows(layout, chunk)
        size = self.stop - chunk.start if is_stale else min(chunk.size, self.stop - chunk.start)
        if is_stale or tag == GSM:  # GSM's blocks are of odd size, and a pad byte is often counted with them
            size -= size % (block or 1)
            self.stop = chunk.start + size
            stated = size + (layout.name_bytes + layout.size_bytes) * layout.counts_header
            self.patches[size_at] = min(stated, 256**size_bytes - 1).to_bytes(size_bytes, layout.order)
        if self.magic == b"FORM" and is_stale:
            self.patches[4] = min(self.stop - 8, 2**32 - 1).to_bytes(4, "big")
        encoding = AU_ENCODINGS.get((max(form[24:28], default=0) if tag == EXTENSIBLE else tag, bits))
        if self.magic == b"RIFX" and encoding:  # FFmpeg swaps its bytes. Under an AU header they are read rightly
            header = struct.pack(">4s5I", b".snd", chunk.start, 2**32 - 1, encoding, rate, channels)
            self.stop, self.patches = chunk.start + size, {0: header + bytes(8)}

    def _sound_follows(self, layout: Layout, sound: Chunk) -> bool:
        """A recorder that is stopped short leaves a header that states only what it had written earlier."""
        end = sound.start + sound.size
        if end + SLACK >= self.stop:
            return False
        for place in {end, end + -sound.size % layout.alignment}:  # not every writer pads
            head, following = self._bytes(place, 12), next(self._chunks(layout, place), None)
            if head.startswith(self.magic) and head[8:] == self._bytes(8, 4):
                raise AudioError("it is several files joined, each with its header. Join them in an audio editor.")
            if head.startswith(TAGS) or (following and following.start + following.size <= self.stop):
                return False
        self.file.seek(end)
        return any(block.strip(b"\0") for block in iter(lambda: self.file.read(2**16), b""))
