import json

from playwright.sync_api import expect

from tests.support.console import press
from tests.support.factories import pipeline, service, wait


def test_the_editor_keeps_a_hidden_secret_and_hides_a_typed_one(console, page, tmp_path):
    sftp = service("Sftp", host="old.example.com", password="private-1", passPhrase="")
    console(pipeline(wait("W")), "edit/linkedService%2FS.json", services={"S": sftp})
    editor = page.get_by_role("textbox")
    shown = editor.input_value()
    assert "private" not in shown
    editor.fill(shown.replace("old.", "new.").replace('""', '"private-2"'))
    for _ in range(2):
        with page.expect_response("**/authoring/file/problems?*"):
            press(page, "Save")
        expect(page.get_by_role("status")).to_contain_text("Saved")
        assert "private" not in editor.input_value()
        saved = json.loads((tmp_path / "f/linkedService/S.json").read_bytes())["properties"]
        assert saved == service(
            "Sftp", host="new.example.com", password="private-1", passPhrase="private-2"
        )


def test_the_test_dialog_hides_a_default_that_ends_up_in_a_password(console, page):
    text = "Server=db.example.com;Database=@{linkedService().db};Password=@{linkedService().p}"
    defaults = {"db": "sales", "p": "private"}
    declared = {name: {"type": "string", "defaultValue": v} for name, v in defaults.items()}
    database = service("AzureSqlDatabase", connectionString=text) | {"parameters": declared}
    console(pipeline(wait("W")), "services", services={"Db": database})
    page.get_by_role("button", name="Test").click()
    fields = page.get_by_role("dialog").get_by_role("textbox")
    expect(fields.first).to_have_value("sales")
    expect(fields.last).to_have_value("**********")
