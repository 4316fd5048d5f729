"""A small factory for each kind of job that has effects, and what each leaves behind."""

import io
import json
import re
import zipfile
from dataclasses import dataclass, field

from tests.support.factories import (
    activity,
    for_each,
    pipeline,
    reference,
    service,
    web,
    write_factory,
)
from tests.support.running_flows import as_files, data_flow, run_flow

FILES = {"in/a.csv": "n\n1\n2\n", "in/b.csv": "n\n3\n"}
RETRY = {"policy": {"retry": 1}}
MOVE = {"storeSettings": {"deleteFilesAfterCompletion": True}}
BOX = "@pipeline().globalParameters.box"
TABLE = "CREATE TABLE t (n int); INSERT t VALUES (0)"
_MADE_UP_ID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"


@dataclass
class Job:
    activities: list
    flow: str = ""
    files: dict = field(default_factory=lambda: FILES)
    sql: str = ""
    new_run: bool = True
    """A new run may stand in for a rerun, as it doubles nothing once the job is done."""


def _dataset(kind, **properties):
    location = {"type": "AzureBlobStorageLocation", "container": "@dataset().box"}
    location |= {"folderPath": "@dataset().folder", "fileName": "@dataset().file"}
    return {
        "type": kind,
        "typeProperties": {"location": location, **properties},
        "linkedServiceName": reference("Store", "LinkedService"),
        "parameters": {name: {"type": "string"} for name in ("box", "folder", "file")},
    }


DATASETS = {
    "Csv": _dataset("DelimitedText", firstRowAsHeader=True),
    "Json": _dataset("Json"),
    "Bytes": _dataset("Binary"),
    "Zip": _dataset("Binary", compression={"type": "ZipDeflate"}),
    "Table": {
        "type": "AzureSqlTable",
        "typeProperties": {"table": "t"},
        "linkedServiceName": reference("Db", "LinkedService"),
    },
}
SERVICES = {"Store": service("AzureBlobStorage"), "Db": service("AzureSqlDatabase")}


def at(dataset, path="/"):
    folder, _, file = path.rpartition("/")
    return reference(dataset, "Dataset", box=BOX, folder=folder, file=file)


def copy(origin, target, name="Copy", after=None, **properties):
    ends = {"inputs": [origin], "outputs": [target]}
    return activity(name, "Copy", after, outer=ends | RETRY, **properties)


def flow(*lines, **more):
    call = {"parameters": {"box": "'@{pipeline().globalParameters.box}'"}}
    script = "\n".join(["parameters{box as string}", *lines])
    return Job([run_flow(call=call, outer=RETRY)], script, **more)


def csv_options(folder):
    return (
        f"format: 'delimited', container: ($box), folderPath: '{folder}', columnNamesAsHeader: true"
    )


def source(options=""):
    return f"source(output(n as integer), {csv_options('in')}{options}) ~> In"


def files_sink(folder, options="", after="In"):
    return f"{after} sink({csv_options(folder)}{options}) ~> Files"


def script(text):
    outer = RETRY | {"linkedServiceName": reference("Db", "LinkedService")}
    return activity("Script", "Script", outer=outer, scripts=[{"type": "NonQuery", "text": text}])


TABLE_SINK = "In sink(format: 'table', tableName: 't', insertable: true) ~> Rows"
TIMES_TEN = "In derive(n = n * 10) ~> More"
TWO_PARTS = ", partitionBy('roundRobin', 2)"
FLATTEN = {"storeSettings": {"copyBehavior": "FlattenHierarchy"}}
UPSERT = {"writeBehavior": "upsert", "upsertSettings": {"keys": ["n"]}}
EMPTY_FIRST = {"preCopyScript": "DELETE t"}
JOBS = {
    "copy": Job([copy(at("Csv", "in/"), at("Json", "out/"))]),
    "copy, flattened": Job(
        [copy(at("Csv", "in/"), at("Json", "out/"), sink=FLATTEN)], new_run=False
    ),
    "move": Job([copy(at("Bytes", "in/"), at("Bytes", "out/"), source=MOVE)]),
    "move, flattened": Job(
        [copy(at("Bytes", "in/"), at("Bytes", "out/"), source=MOVE, sink=FLATTEN)]
    ),
    "move into its own folder": Job(
        [copy(at("Bytes", "in/"), at("Bytes", "in/done/"), source=MOVE)],
        files=FILES | {"in/done/a.csv": "old"},
    ),
    "merge": Job([copy(at("Csv", "in/"), at("Csv", "out/all.csv"), source=MOVE)]),
    "merge in place": Job([copy(at("Csv", "in/"), at("Csv", "in/a.csv"))]),
    "zip": Job([copy(at("Bytes", "in/"), at("Zip", "out/all.zip"), source=MOVE)]),
    "move into a table": Job([copy(at("Csv", "in/"), at("Table"), source=MOVE)], sql=TABLE),
    "load with a pre-copy script": Job(
        [copy(at("Csv", "in/"), at("Table"), source=MOVE, sink=EMPTY_FIRST)], sql=TABLE
    ),
    "upsert": Job([copy(at("Csv", "in/"), at("Table"), sink=UPSERT)], sql=f"{TABLE}, (1)"),
    "purging flow": flow(
        source(", purgeFiles: true"),
        files_sink("out", f", truncate: true{TWO_PARTS}"),
        files=FILES | {"out/old.csv": "n\n0\n"},
    ),
    "purging flow with two sinks": flow(
        source(", purgeFiles: true"), TABLE_SINK, files_sink("out"), sql=TABLE
    ),
    "purging flow that drops a value": flow(
        source(", purgeFiles: true"), TABLE_SINK, files={"in/a.csv": "n\n1\nN/A\n"}, sql=TABLE
    ),
    "moving flow": flow(source(", moveFiles: ['in', 'done']"), files_sink("out", TWO_PARTS)),
    "in-place flow": flow(
        source(), TIMES_TEN, files_sink("in", f", truncate: true{TWO_PARTS}", "More")
    ),
    "in-place flow with the same names": flow(
        source(), TIMES_TEN, files_sink("in", ", partitionFileNames: ['a.csv', 'b.csv']", "More")
    ),
    "loop of scripts": Job(
        [
            for_each(
                "Loop", "@range(1, 3)", script("INSERT t VALUES (@{item()})"), isSequential=True
            )
        ],
        sql=TABLE,
        new_run=False,
    ),
    "POST": Job(
        [
            web("Post", "@pipeline().globalParameters.url", policy={"retry": 1}, body="order"),
            copy(at("Csv", "in/a.csv"), at("Json", "out/"), after="Post"),
        ],
        new_run=False,
    ),
}


def write_job(folder, job, *, retry, toml=""):
    activities = json.dumps(job.activities).replace('"retry": 1', f'"retry": {int(retry)}')
    flows = as_files(Flow=data_flow(job.flow)) if job.flow else {}
    main = pipeline(*json.loads(activities))
    return write_factory(folder, main, DATASETS, SERVICES, flows | {"headrace.toml": toml})


def files_in(factory, box):
    """Each file's path and content, with made-up ids left out."""
    files, found = factory.files("Store"), []
    for path in files.list(box):
        content = files.read_bytes(path)
        if path.endswith(".zip"):
            archive = zipfile.ZipFile(io.BytesIO(content))
            content = repr([(name, archive.read(name)) for name in archive.namelist()]).encode()
        found.append((re.sub(_MADE_UP_ID, "ID", path.removeprefix(f"{box}/")), content.decode()))
    return sorted(found)
