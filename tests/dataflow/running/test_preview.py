import json

import pytest

from headrace.dataflow.running.preview import outline, preview
from headrace.errors import HeadraceError
from headrace.runs.linking import linker_for
from tests.support.factories import EXAMPLES, headrace
from tests.support.running_flows import csv, to_csv

EXAMPLE = EXAMPLES / "dataflows"


def previewed(factory, flow, step, parameters=None, **more):
    workspace = factory.host.workspace
    linker = linker_for(workspace.links, workspace.factory)
    return preview(linker, flow, step, parameters or {}, **more)


@pytest.mark.factory("examples/dataflows")
def test_every_step_of_the_products_flow(factory):
    steps = outline(factory.host.workspace.factory, "Products").steps
    found = {step.name: previewed(factory, "Products", step.name) for step in steps}

    assert {name: (len(each.rows), len(each.columns)) for name, each in found.items()} == {
        "Products": (7, 5),
        "Models": (3, 2),
        "WithModel": (7, 7),
        "Renamed": (7, 6),
        "ForSale": (5, 6),
        "Packed": (5, 7),
        "ByPrice": (5, 7),
        "Catalog": (5, 7),
    }
    assert (steps[2].kind, steps[2].inputs) == ("lookup", ("Products", "Models"))
    assert found["WithModel"].rows[0] == [1, "Sluice gate, small", 420, 38.5, 10, 10, "Sluice"]
    assert found["Packed"].columns[-1] == {"name": "ShippingWeight", "type": "decimal(8,2)"}
    assert factory.files("Storage").list("products/catalog") == []


def test_a_preview_counts_what_a_run_would_beyond_the_rows_shown(flow):
    script = csv("a.csv", "output(n as long)") + "In derive(m = toLong(byName('m'))) ~> Typed\n"
    rig = flow(
        script + to_csv("out", after="Typed"),
        {"a.csv": "n,m,t\n" + "1,1,a\n" * 3000 + ",,\n?,?,b\n"},
    )
    said = previewed(rig.factory, "Flow", "Typed").warnings
    assert [each.partition(" of ")[0] for each in said] == ["In.n: 1", "Typed.m: 1", "In: 1"]
    assert rig.factory.run("Main").activity("Run").output["warnings"] == said


def test_a_preview_reads_only_what_it_needs_and_changes_nothing(flow):
    script = csv("a.csv", "output(n as long), purgeFiles: true") + csv("missing.csv", name="Other")
    script += "In split(n % 2 == 0, disjoint: false) ~> Split@(Even, Odd)\n"
    script += "In aggregate(total = count()) ~> Count\n" + to_csv("", "truncate: true", "Split@Odd")
    script += csv("b.csv", "output(m as long)", "Few")
    script += "In, Few lookup(n == m, multiple: false, pickup: 'any') ~> Looked\n"
    rig = flow(
        script,
        {
            "b.csv": "m\n1\n",
            "a.csv": "n,pad\n" + "".join(f"{n},{'x' * 20}\n" for n in range(10**6)),
        },
    )

    odd = previewed(rig.factory, "Flow", "Out", rows=2)

    assert ([row[0] for row in odd.rows], odd.more) == ([1, 3], True)
    assert odd.sources["In"]["rowsRead"] < 10**6
    assert previewed(rig.factory, "Flow", "Looked").sources["In"]["rowsRead"] < 10**6
    assert previewed(rig.factory, "Flow", "Count", source_rows=7).rows == [[7]]
    assert rig.files.list("c") == ["c/a.csv", "c/b.csv"]


def test_parameters_and_tags(flow):
    script = "parameters{ file as string, least as long (0) }\n" + csv("", "output(n as long)")
    script = script.replace("fileName: ''", "fileName: ($file)")
    rig = flow(script + "In alterRow(deleteIf(n < $least)) ~> Tagged", {"it's": "n\n1\n2\n"})
    found = previewed(rig.factory, "Flow", "Tagged", {"FILE": "it's", "least": "1 + 1"})
    assert (found.rows, found.tags) == ([[1], [2]], ["delete", "insert"])
    with pytest.raises(HeadraceError, match=r"no parameter 'lest'\. Did you mean 'least'"):
        previewed(rig.factory, "Flow", "Tagged", {"lest": "1"})


def test_the_command(tmp_path):
    def command(*arguments):
        return headrace("preview", *arguments, "-f", EXAMPLE, cwd=tmp_path)

    assert "WithModel  lookup  Products, Models" in command("Products").stdout
    assert command("Products", "Models", "-n", "1").stdout.splitlines() == [
        "ProductModelID  Name",
        "integer         string",
        "──────────────  ──────",
        "10              Sluice",
        "(the first 1 row)",
    ]
    failed = command("Products", "Pakced")
    assert (failed.returncode, "Did you mean 'Packed'?" in failed.stderr) == (1, True)
    raw = tmp_path / ".headrace/storage/examplelake/raw/customers"
    raw.mkdir(parents=True)
    (raw / "d.csv").write_text("id,name,city\nx,Ann,Ely\n", encoding="utf-8")
    found = json.loads(command("RawToGold", "Raw", "-p", "Raw.day=d", "--json").stdout)
    assert found["rows"] == [[None, "Ann", "Ely"]]
    assert found["sources"] == {"Raw": {"rowsRead": 1, "valuesNulled": {"id": 1}}}
