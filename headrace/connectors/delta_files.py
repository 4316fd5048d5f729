"""The Parquet files that hold a Delta table's rows."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import unquote

import pyarrow as pa

from headrace.errors import HeadraceError
from headrace.formats.validity import checked

from .attempt import Attempt
from .stores import FileStore

if TYPE_CHECKING:
    from deltalake import DeltaTable


def file_paths(table: DeltaTable) -> list[str]:
    """The paths that the table's log names, from its folder."""
    return list(map(unquote, pa.chunked_array(table.get_add_actions()["path"]).to_pylist()))


@contextmanager
def naming_bad_text(
    table: DeltaTable, store: FileStore, folder: str, attempt: Attempt
) -> Iterator[None]:
    """Finds the file, row and column of text that isn't UTF-8, which deltalake doesn't give."""
    try:
        yield
    except HeadraceError as error:
        if "non UTF-8" in str(error):
            from pyarrow.parquet import ParquetFile

            paths = (f"{folder}/{path}" for path in file_paths(table))
            for entry in filter(None, map(store.stat, paths)):
                with store.open(entry) as stream:
                    for _ in checked(ParquetFile(stream).iter_batches(), entry.path):
                        attempt.checkpoint()
        raise
