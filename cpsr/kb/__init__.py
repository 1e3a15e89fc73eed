"""The knowledge base: RocksDB tables, and memory-mapped arrays for what linking reads most."""
