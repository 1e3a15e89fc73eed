"""Writing a KB's tables and arrays, and deriving its content id from what they hold."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import xxhash
from numpy.lib import format as npy
from rocksdict import IngestExternalFileOptions, Rdict, SstFileWriter

from cpsr.kb.manifest import (
    FORMAT_VERSION,
    TABLES,
    VERSIONS,
    Counts,
    Manifest,
    Table,
    describe,
    map_file,
)
from cpsr.kb.rocks import ROCKS_FOLDER, table_options
from cpsr.kernels import Array

_NOT_DATA = ("LOG", "LOCK", "rocksdict-config.json")


class Append(Protocol):
    def __call__(self, rows: Array) -> int:
        """Add rows to an array; return the position of the first."""


class Writer:
    def __init__(self, folder: Path) -> None:
        folder.mkdir()
        self._folder = folder
        self.rows: dict[str, int] = {}
        # RocksDB stamps its files with random ids, so tables are hashed by their records.
        self._records = xxhash.xxh3_128()
        self._database = Rdict(str(folder / ROCKS_FOLDER), table_options("default"))
        for table in TABLES:
            self._database.create_column_family(table, table_options(table)).close()

    def table(self, name: str, records: Iterable[tuple[bytes, bytes]]) -> None:
        """Write a table from records in ascending key order."""
        path = str(self._folder / f"{name}.sst")
        file = SstFileWriter(table_options(name))
        file.open(path)
        count, remember = 0, self._records.update
        for key, value in records:
            file[key] = value
            remember(key + value)
            count += 1
        self.rows[name] = count
        if count:  # RocksDB refuses an empty file
            file.finish()
            options = IngestExternalFileOptions()
            options.set_move_files(True)
            family = self._database.get_column_family(name)
            family.ingest_external_file([path], options)
            family.close()
        Path(path).unlink(missing_ok=True)

    def array(self, name: str, rows: Array) -> None:
        np.save(self._folder / f"{name}.npy", rows)
        self.rows[name] = len(rows)

    @contextmanager
    def growing_array(self, name: str, dtype: type[Any] | np.dtype[Any]) -> Iterator[Append]:
        """Write an array in pieces. NumPy pads the header, so its length can go in last."""
        self.array(name, np.empty(0, dtype))
        with (self._folder / f"{name}.npy").open("r+b") as file:

            def append(rows: Array) -> int:
                file.write(np.ascontiguousarray(rows, dtype).data)
                self.rows[name] += len(rows)
                return self.rows[name] - len(rows)

            file.seek(0, 2)
            yield append
            file.seek(0)
            header = npy.header_data_from_array_1_0(np.empty(0, dtype))
            npy.write_array_header_1_0(file, {**header, "shape": (self.rows[name],)})

    def finish(self, counts: Counts) -> Manifest:
        self._database.close()
        for name in _NOT_DATA:
            (self._folder / ROCKS_FOLDER / name).unlink(missing_ok=True)
        files = {
            path.relative_to(self._folder).as_posix(): describe(map_file(path))
            for path in sorted(self._folder.rglob("*"))
            if path.is_file()
        }
        arrays = [file.xxh3 for name, file in files.items() if name.endswith(".npy")]
        content_id = xxhash.xxh3_64_hexdigest(self._records.digest() + "".join(arrays).encode())
        tables = {name: Table(version, self.rows[name]) for name, version in VERSIONS.items()}
        return Manifest(FORMAT_VERSION, content_id, counts, tables, self._folder.name, files)
