"""Reads an ARPA file: its header and the headings of its sections. The core reads the n-grams."""

import gzip
import re
import zlib
from io import BufferedIOBase

from hornbeam._args.scalars import brief
from hornbeam._core.ctc.arpa import PADDING, ArpaReader
from hornbeam._core.ctc.ngram_builder import TableBuilder
from hornbeam._core.ctc.ngram_tables import UNKNOWN_LOG10
from hornbeam._ctc.ngram_file import Contents, check_count
from hornbeam._ctc.ngram_words import find_marker

CHUNK = 2**19  # bytes that are read at a time; Ctrl-C is heard in between
MAX_LINE = MAX_HEADER = 2**20

_LINE = re.compile(rb"([^\r\n]*)(?:\r\n?|\n)")
_COUNT = re.compile(r"ngram\s+(\d{1,9})\s*=\s*(\d{1,30})")


class _Text:
    """A place in a file, which is read in chunks of whole lines."""

    def __init__(self, file: BufferedIOBase) -> None:
        self.file = file
        self.line = 1
        self.offset = 0  # of `data` in the file
        self.data = PADDING
        self.start = self.stop = 0  # of the whole lines in `data` that are yet to be read

    def has_lines(self) -> bool:
        while self.start == self.stop:
            rest = self.data[self.stop : -len(PADDING)]
            if len(rest) > MAX_LINE:
                raise ValueError(f"a line may have at most {MAX_LINE:,} bytes")
            more = self.file.read(CHUNK)
            if not more and not rest:
                return False
            self.offset += self.stop
            self.data = b"".join((rest, more or b"\n", PADDING))
            last_lf = self.data.rfind(b"\n")
            last_cr = self.data.rfind(b"\r", last_lf + 1, -len(PADDING) - 1)  # not half a CRLF
            self.start, self.stop = 0, max(last_lf, last_cr) + 1
        return True

    def peek(self) -> str:
        """Return the next line that is not blank, in lower case, or "" at the end of the file."""
        while self.has_lines():
            if line := self._match()[0].decode("utf-8-sig", "replace").strip():
                return line.lower()
            self.search_on()
        return ""

    def search_on(self) -> None:
        """Pass over a line on the way to the first section, which must come soon."""
        if not self.has_lines() or self.offset + self.start > MAX_HEADER:
            raise ValueError(
                "there is no ARPA header up to here. A model must be an ARPA file in UTF-8, "
                "plain or gzipped, or a KenLM binary that is not compressed"
            )
        self.skip()

    def skip(self) -> None:
        self.start = self._match().end()
        self.line += 1

    def expect(self, heading: str) -> None:
        if (line := self.peek()) != heading:
            found = brief(line) if line else "the end of the file: it is cut short"
            raise ValueError(f"expected {heading}, found {found}")
        self.skip()

    def feed(self, reader: ArpaReader) -> bool:
        """Have a chunk of n-grams read, and tell whether more may follow."""
        if not self.has_lines():
            return False
        reader.line = self.line
        try:
            self.start = reader.read(self.data, self.start, self.stop)
        finally:
            self.line = reader.line
        return self.start == self.stop

    def _match(self) -> re.Match[bytes]:
        match = _LINE.match(self.data, self.start)
        assert match
        return match


def read_arpa(file: BufferedIOBase, size: int, *, gzipped: bool) -> Contents:
    text = _Text(gzip.GzipFile(fileobj=file) if gzipped else file)
    try:
        # A header is believed only as far as a file of this size is likely to bear it out.
        return _read_model(text, room=size // (4 if gzipped else 16))
    except ValueError as error:
        raise ValueError(f"line {text.line:,}: {error}") from None
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"after line {text.line:,}: the gzip is damaged: {error}") from None


def _read_model(text: _Text, room: int) -> Contents:
    counts = _read_header(text)
    builder = TableBuilder(len(counts))
    reader = ArpaReader(builder)
    _read_section(text, reader, 1, counts[0])
    if find_marker(reader.words(), b"<unk>") < 0:
        line = b"%d <unk>\n" % UNKNOWN_LOG10
        reader.read(line + PADDING, 0, len(line))
    reader.index_words()
    for order, count in enumerate(counts[1:], 2):
        builder.resize(order, min(count, room))
        _read_section(text, reader, order, count)
    text.expect("\\end\\")
    while text.file.read(CHUNK):  # a gzip's checksum comes last
        pass
    return Contents(builder.tables, reader.words())


def _read_header(text: _Text) -> list[int]:
    while text.peek() != "\\data\\":
        text.search_on()
    text.skip()
    counts: list[int] = []
    while (match := _COUNT.fullmatch(text.peek())) and int(match[1]) == len(counts) + 1:
        counts.append(int(match[2]))
        check_count(len(counts), counts[-1])
        text.skip()
    if not counts or text.peek().startswith("ngram"):
        text.expect(f"ngram {len(counts) + 1}=COUNT")
    return counts


def _read_section(text: _Text, reader: ArpaReader, order: int, count: int) -> None:
    heading = f"\\{order}-grams:"
    if not count and text.peek() != heading:
        return
    text.expect(heading)
    reader.begin_section(order)
    while text.feed(reader) and reader.count <= count:
        pass
    if reader.count != count:
        found = "there are more" if reader.count > count else f"there are only {reader.count:,}"
        cause = "" if text.has_lines() else ": the file is cut short"
        raise ValueError(f"the header counts {count:,} {order}-grams, but {found}{cause}")
