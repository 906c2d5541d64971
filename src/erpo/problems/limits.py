"""The largest inputs that are read. Each is well above what real benchmarks need."""

MIB = 2**20

FILE_BYTES = 64 * 1024 * MIB
"""A file, before and after decompression. Files are streamed, so this bounds time."""
RECORD_BYTES = 1024 * MIB
"""What is held at once: a line, a record, a pickle, or one problem's decompressed tests."""
SETTINGS_BYTES = MIB
"""A TOML file of settings, or of a study."""
NESTING = 100
"""Lists and objects within each other, in a value that becomes a test."""
INTEGER_DIGITS = 100_000
STATEMENT_CHARACTERS = 200_000
SAMPLE_CHARACTERS = 2_000_000
PROBE_CHARACTERS = 2_000_000
