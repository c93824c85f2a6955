"""Tables, read as people save them, and written so that spreadsheets open them safely."""

from mppkit.tables.jcamp_dx import read_jcamp
from mppkit.tables.named import read_header, read_table
from mppkit.tables.samples import read_samples
from mppkit.tables.writing import table_bytes, write_table

__all__ = ["read_header", "read_jcamp", "read_samples", "read_table", "table_bytes", "write_table"]
