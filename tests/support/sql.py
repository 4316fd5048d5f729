"""Drives SQL datasets and activities directly, against any database of the contract suite."""

from dataclasses import dataclass, field

import pyarrow as pa
import pytest

from headrace.connectors.attempt import Attempt
from headrace.datasets import kind_of
from headrace.datasets.base import Part, Use
from headrace.definitions.model import Dataset
from headrace.definitions.shapes import read
from headrace.errors import Where
from headrace.secrets.redaction import Redactor

TABLES = kind_of("AzureSqlTable")


def only_on(*servers):
    """Narrow a contract test to the servers that have the feature."""
    return pytest.mark.parametrize("db", servers, indirect=True)


@dataclass
class FakeCall:
    """A `Call` and a `Link` in which every linked service is the one database."""

    opened: object
    attempt: Attempt = field(default_factory=Attempt)
    files: object = None
    where = Where("test")

    def redacted(self, message):
        return Redactor().redact(message)

    def link(self, service):
        return self

    def database(self):
        return self.opened

    def store(self):
        return self.files


def use(db, table="t", attempt=None, **options):
    properties = table if isinstance(table, dict) else {"schema": "dbo", "table": table}
    dataset = Dataset("Table", "AzureSqlTable", properties)
    return Use(dataset, FakeCall(db.database), attempt or Attempt(), options)


def write(db, rows, table="t", attempt=None, **options):
    """Write a table of rows, cast to the sink's types as Copy would."""
    rows = pa.table(rows)
    with TABLES.sink(use(db, table, attempt, **options)) as sink:
        if sink.columns is not None:
            rows = rows.cast(
                pa.schema(sink.columns.field(n).with_nullable(True) for n in rows.schema.names)
            )
        sink.write([Part("rows", rows.to_reader(max_chunksize=1000))])


def read_rows(db, table="t", attempt=None, **options):
    with TABLES.source(use(db, table, attempt, **options)) as parts:
        (rows,) = [part.rows.read_all() for part in parts]
    return rows


def run_activity(module, db, attempt=None, files=None, **properties):
    properties["linkedServiceName"] = {"referenceName": "Database"}
    settings = read(module.Settings, properties, Where("test"))
    return module.run(settings, FakeCall(db.database, attempt or Attempt(), files))
