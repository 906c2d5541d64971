"""Streaming records out of JSON, JSON Lines, CSV, Parquet and pickle files, gzipped or not."""

import csv
import gzip
import io
import itertools
import json
import re
import tomllib
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from erpo.errors import InputError, did_you_mean
from erpo.problems import limits
from erpo.problems.pickles import load_pickle
from erpo.problems.record import Record, decode_json, decode_json_at, field_name

Rows = Iterator[tuple[str, Any]]
"""Where each value is in its file, and the value."""

_ID_COLUMNS = {"task_id", "question_id", "problem_id", "prompt", "id"}
_BETWEEN_VALUES = re.compile(r"[\s,]*")
_CHUNK = 2**16


def read_records(path: Path, without: Collection[str] = ()) -> Iterator[Record]:
    """The file's records, less the fields in `without`. The layout is told from the content."""
    if path.is_fifo() or path.is_char_device():
        # The tests are read later, and a run is tied to its inputs by their content.
        raise InputError(f"{path}: a pipe or a device cannot be read twice. Save it as a file.")
    with _opened(path) as stream:
        # Here and for lines, `map` lets go of a huge record where a loop's variable would not.
        rows = _rows(path, stream, without)
        yield from map(partial(_record, path, without), rows, itertools.count())


def _record(path: Path, without: Collection[str], row: tuple[str, Any], index: int) -> Record:
    where, fields = f"{path}, {row[0]}", row[1]
    if not isinstance(fields, dict):
        kind = type(fields).__name__
        raise InputError(f"{where}: a record must be an object with fields, not {kind}.")
    kept = {name: fields[name] for name in fields if field_name(name) not in without}
    return Record(where, kept, index)


def read_text(path: Path) -> str:
    """A whole text file, with plain line ends and no byte-order mark."""
    with _opened(path) as stream:
        text = _TextReader(path, stream).read(limits.RECORD_BYTES + 1)
    _check_record_size(len(text), str(path))
    return text


def read_toml(path: Path) -> dict[str, Any]:
    with _opened(path) as stream:
        text = _TextReader(path, stream).read(limits.SETTINGS_BYTES + 1)
    if len(text) > limits.SETTINGS_BYTES:
        most = limits.SETTINGS_BYTES // limits.MIB
        raise InputError(f"{path}: over the limit of {most} MiB for settings.")
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: not valid TOML: {error}.") from None
    except RecursionError:
        raise InputError(f"{path}: nested more than {limits.NESTING} deep.") from None


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        _check_file_size(path.stat().st_size, path)
        with path.open("rb") as stream:
            yield gzip.GzipFile(fileobj=stream) if stream.peek(2)[:2] == b"\x1f\x8b" else stream
    except FileNotFoundError:
        siblings = (str(sibling) for sibling in path.parent.glob("*"))
        raise InputError(f"{path}: no such file.{did_you_mean(str(path), siblings)}") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip data is damaged or cut short ({error}).") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror or error}).") from None


def _check_file_size(size: int, path: Path) -> None:
    if size > limits.FILE_BYTES:
        raise InputError(
            f"{path}: over the limit of {limits.FILE_BYTES // limits.MIB:,} MiB a file."
        )


def _check_record_size(size: int, where: str) -> None:
    if size > limits.RECORD_BYTES:
        raise InputError(
            f"{where}: over the limit of {limits.RECORD_BYTES // limits.MIB:,} MiB a record."
        )


class _TextReader:
    """UTF-8 text that knows its line number and its limits."""

    def __init__(self, path: Path, stream: Any) -> None:
        self.path = path
        self.line = 1
        self._size = 0
        self._text = io.TextIOWrapper(stream, "utf-8-sig", errors="surrogateescape")

    def read(self, size: int) -> str:
        return self._checked(self._text.read(size))

    def lines(self) -> Iterator[str]:
        read_line = partial(self._text.readline, limits.RECORD_BYTES + 1)
        return map(self._checked_line, iter(read_line, ""))

    def _checked_line(self, line: str) -> str:
        _check_record_size(len(line), f"{self.path}, line {self.line}")
        return self._checked(line)

    def _checked(self, text: str) -> str:
        if not text.isascii() and (bad := re.search("[\udc80-\udcff]", text)):
            line = self.line + text.count("\n", 0, bad.start())
            raise InputError(f"{self.path}, line {line}: not UTF-8 text. Save it as UTF-8.")
        self._size += len(text)
        _check_file_size(self._size, self.path)
        self.line += text.count("\n")
        return text


def _rows(path: Path, stream: Any, without: Collection[str]) -> Rows:
    head = stream.peek(_CHUNK)[:_CHUNK]
    if head.startswith(b"PAR1"):
        return _parquet_rows(path, stream, without)
    if head.startswith(b"\x80"):
        return _pickle_rows(path, stream)
    if head.startswith(b"PK\x03\x04"):
        raise InputError(f"{path}: a zip file or a workbook. Unpack it, or save it as CSV.")
    reader = _TextReader(path, stream)
    head = head.removeprefix(b"\xef\xbb\xbf").lstrip()
    if re.match(rb"\[|\{\s*\n", head):
        return _json_values(reader)
    if head.startswith(b"{") or not head or {".json", ".jsonl"} & set(path.suffixes):
        return _json_lines(reader)
    return _csv_rows(reader)


def _json_lines(reader: _TextReader) -> Rows:
    def row(line: str, number: int) -> tuple[str, Any] | None:
        line = line.removeprefix("\ufeff")  # Files joined end to end keep their byte-order marks.
        try:
            return None if line.isspace() else (f"line {number}", decode_json(line))
        except ValueError as error:
            raise _not_json(reader.path, number, error) from None

    return filter(None, map(row, reader.lines(), itertools.count(1)))


def _json_values(reader: _TextReader) -> Rows:
    """The members of one array, or objects that follow each other, on any number of lines."""
    text, position, line = "", 0, 1
    started = in_array = False
    while True:
        start = _BETWEEN_VALUES.match(text, position).end()  # type: ignore[union-attr]
        line += text.count("\n", position, start)
        position = start
        bracket = text[position : position + 1]
        if (bracket == "[" and not started) or (bracket == "]" and in_array):
            started, in_array, position = True, bracket == "[", position + 1
            continue
        try:
            value, end = decode_json_at(text, position)
        except json.JSONDecodeError as error:
            _check_record_size(len(text) - position, f"{reader.path}, line {line}")
            cut_short = error.pos > len(text) - 16 or error.msg.startswith("Unterminated")
            # Doubling what is held keeps the work of decoding it again linear.
            if cut_short and (more := reader.read(max(16 * _CHUNK, len(text) - position))):
                text, position = text[position:] + more, 0
                continue
            if not bracket and not in_array:
                return
            raise _not_json(
                reader.path, line + text.count("\n", position, error.pos), error
            ) from None
        except ValueError as error:
            raise _not_json(reader.path, line, error) from None
        yield f"line {line}", value
        line += text.count("\n", position, end)
        started, position = True, end


def _not_json(path: Path, line: int, error: ValueError) -> InputError:
    cause = f"not valid JSON ({error.msg})" if isinstance(error, json.JSONDecodeError) else error
    return InputError(f"{path}, line {line}: {cause}.")


def _csv_rows(reader: _TextReader) -> Rows:
    csv.field_size_limit(limits.RECORD_BYTES)
    lines = reader.lines()
    # A spreadsheet may put a title or `sep=;` above the header.
    for line in itertools.islice(lines, 20):
        delimiter = max(",;\t|", key=line.count)
        names = next(csv.reader([line], delimiter=delimiter), [])
        header = [field_name(name.strip().strip('"')) for name in names]
        if _ID_COLUMNS & set(header):
            break
    else:
        raise InputError(f"{reader.path}: neither JSON nor a table with a 'task_id' column.")
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise InputError(f"{reader.path}: the column '{repeated[0]}' appears twice.")
    place = f"line {reader.line}"
    # A program's first space is indentation, unless the header too has one after each separator.
    spaced = all(name.startswith(" ") for name in names[1:])
    try:
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=spaced, strict=True):
            if any(cell.strip() for cell in row[len(header) :]):
                raise csv.Error(f"{len(row)} cells under {len(header)} columns; quote the text")
            if any(cell.strip() for cell in row):
                cells = itertools.zip_longest(header, row[: len(header)])
                yield place, {name: cell or None for name, cell in cells if name}
            place = f"line {reader.line}"
    except csv.Error as error:
        raise InputError(f"{reader.path}, {place}: not valid CSV ({error}).") from None


def _parquet_rows(path: Path, stream: Any, without: Collection[str]) -> Rows:
    import pyarrow
    import pyarrow.parquet

    try:
        table = pyarrow.parquet.ParquetFile(stream, buffer_size=limits.MIB, pre_buffer=False)
        groups = map(table.metadata.row_group, range(table.num_row_groups))
        _check_file_size(sum(group.total_byte_size for group in groups), path)
        columns = [name for name in table.schema_arrow.names if field_name(name) not in without]
        batches = table.iter_batches(batch_size=4, columns=columns, use_threads=False)
        for number, row in enumerate((row for batch in batches for row in batch.to_pylist()), 1):
            yield f"row {number}", row
    except (pyarrow.ArrowException, UnicodeDecodeError) as error:
        raise InputError(f"{path}: not a readable Parquet file ({error}).") from None


def _pickle_rows(path: Path, stream: Any) -> Rows:
    data = stream.read(limits.RECORD_BYTES + 1)
    _check_record_size(len(data), str(path))
    try:
        rows = load_pickle(data)
    except ValueError as error:
        raise InputError(f"{path}: {error}.") from None
    if not isinstance(rows, list):
        raise InputError(f"{path}: the pickle must hold a list of records.")
    return ((f"record {number}", row) for number, row in enumerate(rows, 1))
