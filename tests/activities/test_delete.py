"""Delete refuses a filter that it would pass over."""

import pytest

from headrace.errors import HeadraceError
from headrace.sandbox.folder_store import FolderStore
from tests.copying.rig import Rig, binary


@pytest.mark.parametrize("other", ["wildcardFileName", "wildcardFolderPath", "prefix"])
def test_a_file_list_with_another_filter_deletes_nothing(tmp_path, other):
    rig = Rig(FolderStore(tmp_path))
    rig.put("in/a.csv")
    rig.put("lists/list.txt", "a.csv")
    with pytest.raises(HeadraceError, match=f"Both fileListPath and {other}"):
        rig.delete(binary("in/"), storeSettings={"fileListPath": "lists/list.txt", other: "b*"})
    assert rig.names("in") == ["a.csv"]
