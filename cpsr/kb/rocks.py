"""The RocksDB database of a KB: one column family a table."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from rocksdict import AccessType, BlockBasedOptions, DBCompressionType, Options, Rdict

ROCKS_FOLDER = "rocksdb"


def table_options(table: str) -> Options:
    """The RocksDB options of a table, which writing and reading share."""
    # Raw mode: otherwise rocksdict would unpickle values.
    options = Options(raw_mode=True)
    blocks = BlockBasedOptions()
    blocks.set_bloom_filter(10, False)
    # The page cache is the only cache, so that workers on one machine share it.
    blocks.disable_cache()
    if table == "names":
        blocks.set_block_size(1024)
        blocks.set_block_restart_interval(4)
    options.set_compression_type(
        DBCompressionType.none() if table == "names" else DBCompressionType.lz4()
    )
    options.set_block_based_table_factory(blocks)
    options.set_allow_mmap_reads(True)
    options.set_max_open_files(-1)
    options.set_disable_auto_compactions(True)
    return options


def open_tables(files: Iterable[Path], tables: Sequence[str]) -> dict[str, Rdict]:
    """Open the database that `files` make up, without writing beside them.

    rocksdict writes a file into the folder even in read-only mode, so it gets a folder of links.
    It opens every table file at once, and needs the folder no longer.
    """
    with TemporaryDirectory(prefix="cpsr-") as links:
        for file in files:
            (Path(links) / file.name).symlink_to(file.resolve())
        families = {table: table_options(table) for table in tables}
        database = Rdict(links, table_options("default"), families, AccessType.read_only())
    return {table: database.get_column_family(table) for table in tables}
