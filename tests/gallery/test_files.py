"""Gallery templates that move, copy and delete files."""

import json
from datetime import UTC, datetime, timedelta

from tests.gallery.blanks import (
    BLOB_SETTINGS,
    FILE,
    PLACE,
    blob,
    contents,
    fill,
    passing,
    succeeded,
)

SOURCE, SINK = "DataSourceConnection", "DataDestinationConnection"


def test_move_files(gallery):
    source = passing(top="SourceStore_Location", folder="SourceStore_Directory")
    sink = passing(top="DestinationStore_Location", folder="DestinationStore_Directory")
    factory = gallery(
        "Move files",
        SourceStore_parameter=source,
        Copyactivity_input_parameter=source | {"file": "@item().name"},
        Copyactivity_output_parameter=sink | {"file": "@item().name"},
        DataSource_Folder_StoreSettings_parameter=blob(),
        DataSource_File_StoreSettings_parameter=blob(file="file"),
        DataDestination_StoreSettings_parameter=blob(file="file"),
        DataSource_Folder_parameter=PLACE,
        DataSource_File_parameter=FILE,
        DataDestination_parameter=FILE,
        **BLOB_SETTINGS,
    )
    fill(factory, SOURCE, ["in/new/a.csv", "in/new/b [1].txt", "in/new/deep/c.csv", "in/d.csv"])
    run = factory.run(
        "MoveFiles",
        SourceStore_Location="in",
        SourceStore_Directory="new",
        DestinationStore_Location="out",
        DestinationStore_Directory="done",
    )
    succeeded(run)
    assert factory.files(SOURCE).list("in") == ["in/d.csv", "in/new/deep/c.csv"]
    assert contents(factory.files(SINK), "out") == {
        "out/done/a.csv": "in/new/a.csv",
        "out/done/b [1].txt": "in/new/b [1].txt",
    }


def test_delete_files_older_than_30_days(gallery):
    factory = gallery(
        "Delete files older than 30 days",
        LinkedService_for_Source_Dataset="Store",
        LinkedService_for_Logging_Storage="Logs",
        SourceStore_parameter=blob("FolderPath", "Directory"),
        SourceStore_Settings_parameter="AzureBlobStorageReadSettings",
    )
    ages = {"data/x/old": 31, "data/x/deep/older": 400, "data/x/young": 29, "data/y/old": 31}
    now = datetime.now(UTC)
    fill(factory, "Store", {path: str(now - timedelta(days)) for path, days in ages.items()})
    run = factory.run("Delete files older than 30 days", SourceFolder="data", SourceDirectory="x")
    assert succeeded(run).activity("DeleteFiles").output["filesDeleted"] == 2
    assert factory.files("Store").list("data") == ["data/x/young", "data/y/old"]
    (log,) = contents(factory.files("Logs"), "loggingfolder/subfolder").values()
    assert [line.count("Deleted") for line in log.splitlines()] == [0, 1, 1]


def test_copy_new_files_by_last_modified_date(gallery):
    factory = gallery(
        "Copy new files only by LastModifiedDate",
        SourceStore_location_parameter=blob(),
        DestinationStore_location_parameter=blob(),
        SourceStore_parameter_parameter=PLACE,
        DestinationStore_parameter_parameter=PLACE,
        CopyInputs_parameter_parameter=passing(top="FolderPath_Source", folder="Directory_Source"),
        CopyOutputs_parameter_parameter=passing(
            top="FolderPath_Destination", folder="Directory_Destination"
        ),
        **BLOB_SETTINGS,
    )
    changed = {
        "sourcefolder/subfolder/before": "2019-01-31T23:59:59Z",
        "sourcefolder/subfolder/first": "2019-02-01T00:00:00Z",
        "sourcefolder/subfolder/deep/last": "2019-02-28T23:59:59Z",
        "sourcefolder/subfolder/after": "2019-03-01T00:00:00Z",
    }
    fill(factory, SOURCE, changed)
    succeeded(factory.run("CopyNewFilesByLastModifiedDate"))
    assert factory.files(SINK).list("destinationfolder") == [
        "destinationfolder/subfolder/deep/last",
        "destinationfolder/subfolder/first",
    ]


def test_copy_every_container(gallery):
    each = {"top": "@item().name", "folder": "/"}
    factory = gallery(
        "Copy multiple files containers between File Stores",
        SourceStore_parameter=passing(top="SourceFileFolder", folder="SourceFileDirectory"),
        CopyActivity_inputs_parameter=each,
        CopyActivity_outputs_parameter=each,
        SourceStore_location_parameter=blob(),
        DestinationStore_location_parameter=blob(),
        SourceFileStore_parameter=PLACE,
        SinkFileStore_parameter=PLACE,
        **BLOB_SETTINGS,
    )
    fill(factory, SOURCE, ["one/a", "one/deep/b", "two/c"])
    succeeded(factory.run("CopyFilesfromMultipleContainers"))
    assert contents(factory.files(SINK), "") == {
        "one/a": "one/a",
        "one/deep/b": "one/deep/b",
        "two/c": "two/c",
    }


def test_find_the_file_with_the_latest_epoch(gallery):
    factory = gallery("Identify file with latest epoch as prefix")
    names = ["1700000300-b.csv", "1700000900-a.csv", "1700000100-z.csv", "1800000000-skip.json"]
    fill(factory, "BlobStorage", [f"drop/in/{name}" for name in names])
    files = factory.files("BlobStorage")
    files.write("code-samples/latest-file/dummy-file.json", "{}")
    succeeded(factory.run("FindLatestFileInAFolder", ContainerName="drop", FolderPath="in"))
    written = json.loads(files.read_bytes("drop/in/latest-file.json"))
    assert written == {"latestFileName": "1700000900-a.csv"}


def test_wait_for_a_flag_then_stage_for_databricks(gallery):
    factory = gallery("Transformation with Azure Databricks")
    factory.files("Source Blob Connection").write("data/source/_success", "")
    factory.files("Source Blob Connection").write("data/source/Product.csv", "1,bolt\n")
    run = succeeded(factory.run("Transformation with Azure Databricks"))
    staged = contents(factory.files("Destination Blob Connection"), "sinkdata")
    assert [text.split() for text in staged.values()] == [["1,bolt"], []]  # And the flag.
    assert factory.requests[0].json["tasks"][0]["notebook_task"] == {
        "notebook_path": "/Shared/Transformations",
        "base_parameters": {
            "input": "/staged_sink",
            "output": "/processed_sink",
            "filename": "Product.csv",
            "pipelineRunId": run.run_id,
        },
    }


def test_merge_what_a_notebook_anonymized(gallery):
    factory = gallery("Data Anonymization with Presidio on Databricks")
    files = factory.files("PresidioStorage")

    def notebook(properties):
        assert properties["baseParameters"]["anonymized_column"] == "note"
        files.write("raw/anonymized/part-0.csv", "id,note\n1,<NAME> rang\n")
        files.write("raw/anonymized/part-1.csv", "id,note\n2,no one\n")
        files.write("raw/anonymized/_SUCCESS", "")
        return {}

    factory.mock_activity("AnonymizeSource", notebook)
    run = factory.run(
        "Data Anonymization with Presidio on Databricks",
        SourceFile_Name="calls.csv",
        SourceStore_Location="raw",
        DestinationStore_Name="clean",
        TextColumn_Name="note",
    )
    succeeded(run)
    assert files.read_text("clean/calls.csv").splitlines() == ['"1","<NAME> rang"', '"2","no one"']
    assert files.list("raw") == []


def test_copy_a_file_into_a_lakehouse(gallery):
    factory = gallery("Copy data from ADLS Gen2 to a file")
    factory.files("testADLS2").write("lake/in/a.csv", '007,"x, y"\n')
    run = factory.run(
        "Copy data from ADLS Gen2 to Lakehouse file",
        FileSystemName="lake",
        DirectoryName="in",
        FileName="a.csv",
        LakehouseDirectoryName="bronze",
        LakehouseFileName="b.csv",
    )
    succeeded(run)
    written = factory.files("testLakehouse").read_text("bronze/b.csv")
    assert written.splitlines() == ['007,"x, y"']
