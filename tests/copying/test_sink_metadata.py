from datetime import datetime

import pytest
from azure.storage.blob import BlobServiceClient

from headrace.connectors.blob_streams import BLOCK
from headrace.errors import HeadraceError
from tests.copying.rig import binary, csv, rig_on


def giving(**metadata):
    items = [{"name": name, "value": value} for name, value in metadata.items()]
    return {"storeSettings": {"metadata": items}}


@pytest.mark.parametrize("size", [3, BLOCK + 1])
def test_blobs_get_it_and_later_ones_do_not(azurite, size):
    rig, box = rig_on(azurite), azurite.new_container_name()
    rig.put(f"{box}/a", b"x" * size)
    sink = giving(Category="sales", Changed="$$LASTMODIFIED")
    output = rig.copy(binary(f"{box}/a"), binary(f"{box}/b"), sink=sink)
    rig.put(f"{box}/c", b"x")
    with BlobServiceClient.from_connection_string(azurite.connection_string) as service:
        a, b, c = service.get_container_client(box).list_blobs(include=["metadata"])
    assert b.metadata["Category"] == "sales"
    assert datetime.fromisoformat(b.metadata["Changed"]) == a.last_modified
    assert not c.metadata
    assert "filesWithoutMetadata" not in output


def test_a_store_that_keeps_none_says_so(rig):
    rig.put("in/a.csv", "n\n1\n")
    output = rig.copy(csv("in/a.csv"), csv("out/a.csv"), sink=giving(Category="sales"))
    assert (output["filesWritten"], output["filesWithoutMetadata"]) == (1, 1)


@pytest.mark.parametrize(
    ("metadata", "message"),
    [({"a b": "x"}, "'a b'"), ({"a": "x\r\ny: z"}, "ASCII"), ({"a": "$$LASTMODIFIED"}, "binary")],
)
def test_what_azure_would_not_take_fails_in_the_sandbox_too(rig, metadata, message):
    rig.put("in/a.csv", "n\n1\n")
    with pytest.raises(HeadraceError, match=message):
        rig.copy(csv("in/a.csv"), csv("out/a.csv", columnDelimiter=";"), sink=giving(**metadata))
    assert rig.names("out") == []
