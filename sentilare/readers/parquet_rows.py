"""Rows from Parquet."""

from collections.abc import Callable

from sentilare.errors import SentilareError
from sentilare.readers.lines import Rows
from sentilare.readers.sources import Source, seekable

_BATCH_ROWS = 512


def parquet_rows(source: Source, is_known: Callable[[str], bool]) -> Rows:
    """Read the known columns in batches. The first row has all, for messages to list."""
    import pyarrow.parquet  # Slow to import, and most inputs don't need it.

    number = 0
    try:
        with seekable(source.stream) as stream:
            # The buffer keeps a large row group from being read whole.
            file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            names = file.schema_arrow.names
            wanted = [name for name in names if is_known(name)] or names[:1]
            for batch in file.iter_batches(_BATCH_ROWS, columns=wanted, use_threads=False):
                for fields in batch.to_pylist():
                    number += 1
                    yield number, fields if number > 1 else dict.fromkeys(names) | fields
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise SentilareError(
            f"{source.name}: is truncated or damaged Parquet ({error}); copy or write it again"
        ) from error
