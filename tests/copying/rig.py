"""Runs the file activities directly, on a folder store and the sandbox's database."""

import io
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from types import SimpleNamespace

import pyarrow.parquet as pq

from headrace import app
from headrace.connectors.attempt import Attempt
from headrace.connectors.base import Access
from headrace.connectors.blob import BlobAccount
from headrace.datasets.base import Use
from headrace.definitions.model import Dataset
from headrace.definitions.shapes import read
from headrace.errors import Where
from headrace.runs.log import RunLog
from headrace.runs.records import ActivityRun
from headrace.runs.storage.sqlite import SqliteStorage
from headrace.runs.unfinished import UnfinishedWork
from headrace.secrets.redaction import Redactor
from tests.support.factories import activity, pipeline, reference, service

_RECORD = ActivityRun(
    activity_run_id="run-1", pipeline_run_id="run", activity_name="Load", activity_type="Copy",
    status="InProgress", activity_run_start=datetime.now(UTC), scope="top",
)  # fmt: skip
_DISPATCH = SimpleNamespace(record=_RECORD, work_id="work", properties={})


def dataset(kind, path, schema=None, **properties):
    """`path` is `container/folder/file`, or ends with a slash for a folder."""
    container, _, rest = path.partition("/")
    folder, _, name = rest.rpartition("/")
    location = {"container": container, "folderPath": folder, "fileName": name}
    location["type"] = "AzureBlobStorageLocation"
    return Dataset(kind, kind, {"location": location, **properties}, schema=schema)


def csv(path, **properties):
    return dataset("DelimitedText", path, **{"firstRowAsHeader": True} | properties)


def parquet(path, **properties):
    return dataset("Parquet", path, **properties)


def jsons(path, **properties):
    return dataset("Json", path, **properties)


def binary(path, codec=None):
    return dataset("Binary", path, **({"compression": {"type": codec}} if codec else {}))


def table(name):
    return Dataset("Table", "AzureSqlTable", {"schema": "dbo", "table": name})


def mapped(*pairs, **settings):
    """A translator. Each end of a pair is a name, or the end's own JSON."""
    ends = [[{"name": end} if isinstance(end, str) else end for end in pair] for pair in pairs]
    mappings = [{"source": source, "sink": sink} for source, sink in ends]
    return {"type": "TabularTranslator", "mappings": mappings, "typeConversionSettings": settings}


def copy_factory(source, sink, /, outer=None, **properties):
    """The pipeline, datasets and linked services of one copy."""
    ends = {"inputs": [reference("From", "Dataset")], "outputs": [reference("To", "Dataset")]}
    datasets = {
        name: {
            "type": end.type,
            "typeProperties": end.properties,
            "linkedServiceName": reference(
                "Database" if end.name == "Table" else "Lake", "LinkedService"
            ),
        }
        for name, end in (("From", source), ("To", sink))
    }
    main = pipeline(activity("Copy", "Copy", outer=ends | (outer or {}), **properties))
    services = {"Lake": service("AzureBlobStorage"), "Database": service("AzureSqlDatabase")}
    return main, datasets, services


def rig_on(azurite):
    return Rig(BlobAccount(connection_string=azurite.connection_string).open(Access("Lake", None)))


class Watched(Attempt):
    id = "run-1"

    def __init__(self):
        self.reports, self.places = [], []

    def progress(self, **counters):
        self.reports.append(counters)

    def delivered(self, place):
        if place not in self.places:
            self.places.append(place)


@dataclass
class Rig:
    """A `Call` and a `Link` in which every linked service is the one store or database."""

    files: object
    tables: object = None
    attempt: Attempt = field(default_factory=Watched)
    datasets: dict = field(default_factory=dict)
    elsewhere: list = field(default_factory=list)
    """Datasets, each with the other rig that holds it."""
    where = Where("test")
    state = None
    dispatch = _DISPATCH
    written = dict

    def redacted(self, message):
        return Redactor().redact(message)

    def link(self, service):
        return self

    def store(self):
        return self.files

    def database(self):
        return self.tables

    def use(self, reference, options=None, where=None):
        used = self.datasets[reference.reference_name]
        link = next((rig for dataset, rig in self.elsewhere if dataset is used), self)
        return Use(used, link, self.attempt, options)

    def run(self, module, **properties):
        self.work = UnfinishedWork(RunLog(SqliteStorage()), _DISPATCH, self.attempt)
        loaded = app.load(f"activities.{module}")
        output = loaded.run(read(loaded.Settings, properties, self.where), self)
        return json.loads(json.dumps(output, allow_nan=False))

    def refer(self, definition):
        self.datasets[name := str(len(self.datasets))] = definition
        return {"referenceName": name}

    def copy(self, origin, target, **properties):
        inputs, outputs = [self.refer(origin)], [self.refer(target)]
        return self.run("copy", inputs=inputs, outputs=outputs, **properties)

    def lookup(self, definition, **properties):
        return self.run("lookup", dataset=self.refer(definition), **properties)

    def rows(self, definition, **source):
        return self.lookup(definition, source=source, firstRowOnly=False)["value"]

    def metadata(self, definition, *fields, **properties):
        reference = self.refer(definition)
        return self.run("get_metadata", dataset=reference, fieldList=[*fields], **properties)

    def delete(self, definition, **properties):
        return self.run("delete", dataset=self.refer(definition), **properties)

    def put(self, path, content="x"):
        with self.files.create(path, Attempt()) as stream:
            stream.write(content.encode() if isinstance(content, str) else content)

    def put_table(self, path, rows, **options):
        with self.files.create(path, Attempt()) as stream:
            pq.write_table(rows, stream, **options)

    def get(self, path):
        with self.files.open(self.files.stat(path)) as stream:
            return stream.read()

    def text(self, path):
        return self.get(path).decode()

    def get_table(self, path):
        return pq.read_table(io.BytesIO(self.get(path)))

    def names(self, folder):
        found = self.files.list(folder, recursive=True)
        return [entry.path.removeprefix(f"{folder}/") for entry in found]

    def sql(self, statements):
        with self.tables.session(Attempt()) as session:
            results = [rows.read_all().to_pylist() for rows in session.execute(statements).sets]
        return results[-1] if results else None
