"""Delete, and a copy that deletes its sources, reach no further than their definitions say."""

import pytest

from tests.copying.rig import binary
from tests.support.factories import activity, pipeline, reference, service

FILES = ["in/a/1.txt", "in/a/2.csv", "in/b/3.txt", "other/a/4.txt"]
NULL = {"type": "Expression", "value": "@null"}
MOVE = {"deleteFilesAfterCompletion": True}


@pytest.fixture
def prepare(build):
    """Gives a function that runs the step, and gives its error and the files that are gone."""

    def prepared(step, path, location=None, **settings):
        datasets = {
            name: service("Binary", location=binary(place).properties["location"] | more)
            | {"linkedServiceName": reference("Lake", "LinkedService")}
            for name, place, more in (("From", path, location or {}), ("To", "out/", {}))
        }
        origin, settings = reference("From", "Dataset"), settings | {"recursive": True}
        if step == "Delete":
            only = activity(step, "Delete", dataset=origin, storeSettings=settings)
        else:
            ends = {"inputs": [origin], "outputs": [reference("To", "Dataset")]}
            only = activity(step, "Copy", outer=ends, source={"storeSettings": settings | MOVE})
        factory = build(pipeline(only), datasets, {"Lake": service("AzureBlobStorage")})
        files = factory.files("Lake")
        for file in FILES:
            files.write(file, "x")
        return lambda: (factory.run("Main").message, sorted({*FILES} - {*files.list("")}))

    return prepared


each_step = pytest.mark.parametrize("step", ["Delete", "Move"])


@each_step
@pytest.mark.parametrize(
    ("path", "settings", "message"),
    [
        ("/", {"wildcardFolderPath": "*/a"}, "names no container"),
        ("in/", {"wildcardFileName": NULL}, "wildcardFileName gave null"),
        ("in/", {"wildcardFolderPath": NULL}, "wildcardFolderPath gave null"),
        ("in/", {"modifiedDatetimeEnd": NULL}, "modifiedDatetimeEnd gave null"),
        ("in/", {"prefix": NULL}, "prefix gave null"),
        ("in/", {"location": {"folderPath": NULL}}, "folderPath gave null"),
        ("in/a/", {"location": {"fileName": NULL}}, "fileName gave null"),
        ("in/", {"prefix": "a/", "wildcardFolderPath": "*"}, "Both prefix and wildcardFolderPath"),
    ],
)
def test_a_selection_that_would_widen_is_refused(prepare, step, path, settings, message):
    error, gone = prepare(step, path, **settings)()
    assert message in error
    assert gone == []


def test_delete_refuses_a_filter_that_comes_out_blank(prepare):
    blank = {"type": "Expression", "value": "@trim(' ')"}
    error, gone = prepare("Delete", "in/", wildcardFileName=blank)()
    assert "wildcardFileName gave no text" in error
    assert gone == []


@each_step
@pytest.mark.parametrize(
    ("path", "settings", "gone"),
    [
        ("in/", {"prefix": "a/", "wildcardFileName": "*.txt"}, ["in/a/1.txt"]),
        ("/", {"wildcardFolderPath": "in/a", "wildcardFileName": "*.txt"}, ["in/a/1.txt"]),
        ("in/a/", {"wildcardFileName": None}, ["in/a/1.txt", "in/a/2.csv"]),
    ],
)
def test_what_is_written_selects_only_its_own_files(prepare, step, path, settings, gone):
    assert prepare(step, path, **settings)() == ("", gone)


@each_step
def test_a_link_to_another_folder_is_not_followed(prepare, tmp_path, step):
    run = prepare(step, "in/")
    lake = tmp_path / "sandbox" / "storage" / "Lake"
    (lake / "in" / "link").symlink_to(lake / "other", target_is_directory=True)
    error, gone = run()
    assert "is a link to another folder" in error
    assert gone == []
