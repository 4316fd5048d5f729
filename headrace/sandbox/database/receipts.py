"""Tells whether a commit landed, after the process that was making it has been killed."""

import time
from pathlib import Path
from uuid import UUID

import duckdb

from headrace.connectors.attempt import Attempt
from headrace.errors import HeadraceError

from .file import RECEIPT_SECONDS, shared_file


def has_landed(database: Path, receipt: UUID) -> bool | None:
    """None if the database can no longer say."""
    if not database.exists() or receipt.time / 1000 < time.time() - RECEIPT_SECONDS:
        return None
    try:
        with shared_file(database).cursor(Attempt()) as cursor:
            return bool(cursor.execute(f"FROM receipts WHERE id = '{receipt}'").fetchall())
    except HeadraceError, duckdb.Error:
        return None
