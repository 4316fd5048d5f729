"""Every gallery flow whose connectors Headrace has runs on rows made up from its projections."""

import pytest

from headrace.config import Config
from headrace.validation import Validator
from tests.support.gallery_flows import templates

RUN_ID = {"parameters": {"runId": "'r1'"}}
_DAY = {"StorageContainerName": "c", "RequestDate": "d", "RunId": "r"}
CALLS = {
    "Update DICOM Delta Tables": {},
    "Extract PDF Data Dataflow": {},
    "PrepareData": RUN_ID,
    "PrepforTranslate": {},
    "PrepSentiment": {},
    "WriteOutputsToSQL": {},
    "WriteOutputsToSQL_New": {},
    "SearchLog": {},
    "Fixed Width": {},
    "DfLogUnProcessedRecords": {
        "parameters": {
            "SourceKeyColumn": "'Cost Center'",
            "StagingKeyColumn": "'Cost Center'",
            "DiffFileName": "'d'",
        },
        "datasetParameters": {
            "csvSource": {"SourceFolderPath": "in", "SourceFileName": "a.csv"},
            "stagingFiles": {"StagingFolderPath": "staged"},
            "writeDiffToFile": {"ErrorFolder": "errors", "ErrorFileName": "e"},
        },
    },
    "ParquetCrud": {},
    "RuleBasedDynamicColumnNames": {},
    "Currency Converter": {},
    "TaxiDemo": {},
    "DF_Capacity_Scenario": {
        "parameters": {"Date": "'d'", "RunId": "'r'"},
        "datasetParameters": dict.fromkeys(("ReadSites", "ReadFiles"), _DAY)
        | {f"Write{n}": {"StorageContainerName": "c", "Dataset": n} for n in ("Sites", "Files")},
    },
}
_DICOM_KEYS = ("partitionName", "studyInstanceUid", "seriesInstanceUid", "filePath")
ROWS = {
    "changeFeed": [
        {"body": dict.fromkeys(_DICOM_KEYS, "1") | {"action": "Create", "sopInstanceUid": uid}}
        for uid in "123"
    ],
    "searchLog": [{"_col1_": "2/15/2012 11:53:16 AM", "_col4_": 300}] * 3,
    "USDCurrency": [{"Country": country} for country in ("USD", "CAD", "GBP")],
    "TripData": [{"pickup_datetime": "2013-01-01 09:30:00"}] * 3,
    "TripFare": [{" pickup_datetime": "2013-01-01 09:30:00"}] * 3,
    "csvSource": [{"Cost Center": "not staged"}, {}, {}],
}
"""Values that get some rows past a flow's filters."""
LEFT_EMPTY = {
    "PrepforTranslate": {"EnglishSink"},
    # These take only what their tables lack.
    "WriteOutputsToSQL": {
        "KeyPhraseTable",
        "ReviewKeyPhraseTable",
        "EntityTable",
        "ReviewEntityTable",
    },
}
CHECKED_BY_RESULT = {
    *("dedupeProb2", "DistinctRows", "DF-FactLoader", "AggregateMoviesDataFlow", "MovieDemo"),
    *("scdT1Generic", "GenericSCDType2", "DimEmployeeLoader2"),
}


def test_every_flow_that_validates_is_run():
    runnable = {
        name
        for name, template in templates().items()
        if not Validator(template, Config()).problems_behind("dataflow", name)
    }
    assert runnable == CALLS.keys() | CHECKED_BY_RESULT


@pytest.mark.parametrize("name", CALLS)
def test_it_runs(gallery, name):
    flow = gallery(name, **CALLS[name])
    filled = [
        source
        for source, end in flow.sources.items()
        if end.kind != "delta" and "query" not in end.settings
    ]
    for source in filled:
        flow.fill(source, ROWS.get(source, [{}] * 3))
    if name == "WriteOutputsToSQL":
        flow.sql("CREATE TABLE dbo.CFA_Reviews (id bigint)")

    metrics = flow.run()

    read = {s: figures for sink in metrics.values() for s, figures in sink["sources"].items()}
    assert {read[source]["rowsRead"] for source in filled if source in read} == {3}
    assert not any("valuesNulled" in figures for figures in read.values())
    assert {sink["progressState"] for sink in metrics.values()} == {"Completed"}
    empty = {sink for sink, figures in metrics.items() if not figures["rowsWritten"]}
    assert empty == LEFT_EMPTY.get(name, set())
