"""The editor shows no secret, and saving keeps each as it was."""

import json
import re

import pytest

from headrace.authoring import editing
from headrace.authoring.masking import mask
from headrace.definitions.documents import Contents
from headrace.definitions.layouts import load_factory
from headrace.errors import HeadraceError
from headrace.runs.records import changed
from headrace.secrets.places import Finder
from tests.support.factories import pipeline, wait, write_factory

FILE = "linkedService/Db.json"
SOURCE = r"""{
  "name": "Db",
  "properties": {
    "type": "RestService", // It was Password=Qold;
    "parameters": {"code": {"type": "string", "defaultValue": "Qdefault"}},
    "typeProperties": {
      "url": "https://example.com/\u00e9\ud83d\ude00?sig=Qsigned\/\u0041&v=1",
      "password": {"type": "SecureString", "value": "Qfirst \"é\\"},
      "clientSecret": "Qsecond",
      "clientSecret": "Qthird",
      "servicePrincipalKey": "@{linkedService().code}",
      "authHeaders": {"X-Pin": {"type": "SecureString", "value": 97531}}
    }
  }
}
"""
SECRETS = r"Qold|Qdefault|Qsigned|Qfirst|Qsecond|Qthird|97531"
MASKS = r"\*{10}#\w+"


class Editor:
    def __init__(self, folder):
        self.folder, self.file = folder, folder / FILE
        write_factory(folder, pipeline(wait("W")))

    def open(self, text=None):
        if text is not None:
            self.file.write_bytes(text.encode())
        self.opened = editing.read(load_factory(self.folder), FILE)
        return self.opened.text

    def save(self, text):
        self.opened = editing.save(load_factory(self.folder), FILE, changed(self.opened, text=text))
        return self.file.read_bytes().decode()


@pytest.fixture
def editor(tmp_path):
    return Editor(tmp_path)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_an_edit_changes_only_what_was_edited(editor, line_end):
    shown = editor.open(source := SOURCE.replace("\n", line_end))
    assert not re.search(SECRETS, shown)
    assert "&v=1" in shown
    assert '"@{linkedService().code}"' in shown
    edited = shown.replace("example.com", "example.org").replace("\r", "")
    assert editor.save(edited) == source.replace("example.com", "example.org")


def test_secrets_follow_their_masks_through_moves_renames_and_saves(editor):
    def service(**properties):
        return {"name": "Db", "properties": {"type": "Sftp", "typeProperties": properties}}

    shown = json.loads(editor.open(json.dumps(service(password="Qfirst", passPhrase="Qsecond"))))
    first, second = shown["properties"]["typeProperties"].values()
    for _ in range(2):  # The page keeps its text from one save to the next.
        saved = editor.save(json.dumps(service(renamed=second, pwd=first, clientSecret="Qthird")))
        assert json.loads(saved) == service(renamed="Qsecond", pwd="Qfirst", clientSecret="Qthird")
        assert not re.search(SECRETS, editor.opened.text + editor.open())


@pytest.mark.parametrize(
    "damage",
    [
        lambda mask: mask[:-1],
        lambda mask: mask[1:],
        lambda mask: mask[:10],
        lambda mask: f"new{mask[10:]}",
        lambda mask: f"{mask[:11]}0123abcd",
    ],
)
def test_a_damaged_or_foreign_mask_is_refused(editor, damage):
    shown = editor.open(SOURCE)
    whole = re.findall(MASKS, shown)[3]
    with pytest.raises(HeadraceError, match="The mask on line 8 stands for no secret"):
        editor.save(shown.replace(whole, damage(whole)))
    assert editor.file.read_bytes() == SOURCE.encode()


def test_the_asterisks_that_adf_exports_are_saved_as_they_are(editor):
    source = SOURCE.replace("Qsecond", "**********")
    assert editor.save(editor.open(source)) == source


@pytest.mark.parametrize("layout", [str, lambda text: re.sub(r"(// .*)?\n *", "", text)])
def test_a_file_that_isn_t_json_shows_no_secret(layout):
    source = layout(SOURCE).replace("code", "apiKey")
    for found in re.finditer('["{}:,]', source):
        broken = source[: found.start()] + source[found.end() :]
        if '"parameters": {"apiKey": {' in broken:  # Or else it is no longer a parameter's default.
            assert not re.search(SECRETS, mask(broken, Finder(Contents("", [])))[0]), broken


def test_a_template_s_secure_parameters_are_masked_and_its_expressions_shown(tmp_path):
    def resource(kind, properties):
        return {"type": f"Microsoft.DataFactory/factories/{kind}", "name": "f/A"} | {
            "properties": properties
        }

    sftp = {"type": "Sftp", "typeProperties": {"password": "[parameters('plain')]"}}
    template = {
        "parameters": {
            "typed": {"type": "secureString", "defaultValue": "Qfirst"},
            "plain": {"type": "string", "defaultValue": "Qsecond"},
        },
        "resources": [resource("pipelines", pipeline(wait("W"))), resource("linkedServices", sftp)],
    }
    (tmp_path / "t.json").write_text(json.dumps(template), encoding="utf-8")
    shown = editing.read(load_factory(tmp_path), "t.json").text
    assert not re.search(SECRETS, shown)
    assert "[parameters('plain')]" in shown
