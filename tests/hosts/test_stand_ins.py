"""Two addresses are two stand-ins, and one address is one, however it is spelt."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from headrace.connectors.attempt import Attempt
from headrace.connectors.handles import Files, Tables
from headrace.errors import HeadraceError
from headrace.local.workspace import Workspace
from headrace.runs.linking import landing
from headrace.sandbox.database import SandboxDatabase
from tests.support.factories import (
    activity,
    for_each,
    pipeline,
    reference,
    service,
    vault_secret,
    write_factory,
)

VAULTS = {
    "Vault": service("AzureKeyVault", baseUrl="https://one.vault.azure.net"),
    "Same vault": service("AzureKeyVault", baseUrl="https://ONE.vault.azure.net:443/"),
    "Other vault": service("AzureKeyVault", baseUrl="https://two.vault.azure.net"),
}


def connected(kind, text):
    return service(kind, connectionString=text)


def secret_in(vault, name):
    return vault_secret(name) | {"store": reference(vault, "LinkedService")}


def with_parameter(definition):
    return definition | {"parameters": {"p": {"type": "string"}}}


def sales_on(server):
    return service("SqlServer", server=server, database="Sales")


# Each list holds spellings of one address.
DATABASES = [
    [
        sales_on("a.example.com"),
        sales_on("TCP:A.Example.com., 1433"),
        sales_on("a.example.com\\MSSQLSERVER"),
        connected("AzureSqlDatabase", "Data Source=tcp:a.example.com,1433;Initial Catalog=SALES"),
        connected("AzureSqlMI", "Server=a.example.com;Database={sales};User ID=u;Unheard Of=1"),
        connected(
            "Odbc", "Driver={ODBC Driver 18 for SQL Server};Server=a.example.com;Database=sales"
        ),
        service("SqlServer", server="a.example.com", database="sales", password=vault_secret("p")),
    ],
    [sales_on("b.example.com")],
    [sales_on("a.example.com,1434")],
    [sales_on("a.example.com\\test")],
    [sales_on("."), sales_on("(local)"), sales_on("127.0.0.1")],
    [service("SqlServer", server="a.example.com", database="Other")],
    [
        service("PostgreSqlV2", server="a.example.com", database="sales"),
        connected("AzurePostgreSql", "Host=A.example.com;Port=5432;Database=sales"),
        connected("PostgreSql", "postgresql://u@a.example.com:5432/sales"),
        connected("Odbc", "Driver=PostgreSQL Unicode;Server=a.example.com;Database=sales"),
    ],
    [service("PostgreSqlV2", server="a.example.com", port=5433, database="sales")],
    [
        service("MySql", server="a.example.com", database="sales"),
        connected("MariaDB", "Server=a.example.com;Port=3306;Database=sales"),
    ],
    [
        service("Oracle", server="a.example.com/orcl", username="hr"),
        connected("Oracle", "Host=A.example.com;Port=1521;ServiceName=ORCL;User Id=HR"),
        connected("Oracle", "Host=a.example.com;Sid=orcl;User Id=hr"),
    ],
    [service("Oracle", server="a.example.com/orcl", username="finance")],
    [
        service("SnowflakeV2", accountIdentifier="one", database="sales"),
        connected("Snowflake", "jdbc:snowflake://ONE.snowflakecomputing.com:443/?db=SALES"),
    ],
    [service("SnowflakeV2", accountIdentifier="two", database="sales")],
    [connected("Odbc", "DSN=one"), connected("Odbc", "dsn=ONE;uid=u")],
    [connected("Odbc", "DSN=two")],
    [service("Warehouse", artifactId="a1"), service("Warehouse", artifactId="A1", endpoint="e")],
    [
        connected("SqlServer", vault_secret("one")),
        connected("AzureSqlDatabase", vault_secret("ONE", secretVersion="2")),
        connected("SqlServer", secret_in("Same vault", "one")),
    ],
    [connected("SqlServer", vault_secret("two"))],
    [connected("SqlServer", secret_in("Other vault", "one"))],
    [sales_on(vault_secret("server-one")), sales_on(vault_secret("server-one"))],
    [sales_on(vault_secret("server-two"))],
    [service("SqlServer", server="a.example.com", database=vault_secret("database"))],
    [service("SqlServer", database="Sales")],
    [service("SqlServer", database="Sales")],
]
STORES = [
    [
        service("AzureBlobFS", url="https://lake.dfs.core.windows.net/"),
        service("AzureBlobStorage", serviceEndpoint="https://LAKE.blob.core.windows.net:443"),
        service("AzureBlobStorage", sasUri="https://lake.privatelink.blob.core.windows.net/c?sig=1"),
        connected("AzureStorage", "DefaultEndpointsProtocol=http;AccountName=Lake"),
        connected("AzureBlobStorage", "AccountName=lake;BlobEndpoint=https://files.example.com"),
    ],
    [service("AzureBlobFS", url="https://lake.dfs.core.chinacloudapi.cn")],
    [service("AzureBlobStorage", serviceEndpoint="https://lake.example.com")],
    [service("AzureDataLakeStore", dataLakeStoreUri="adl://lake.azuredatalakestore.net")],
    [service("FileServer", host="\\\\lake\\one"), service("FileServer", host="//LAKE/two")],
    [
        connected("AzureBlobStorage", "UseDevelopmentStorage=true"),
        service("AzureBlobStorage", serviceEndpoint="http://localhost:10000/devstoreaccount1"),
    ],
    [service("AzureBlobStorage", serviceEndpoint="http://localhost:10010/devstoreaccount1")],
    [
        connected("AzureFileStorage", "AccountName=lake"),
        service("AzureFileStorage", host="\\\\lake.file.core.windows.net\\share"),
    ],
    [connected("AzureTableStorage", "AccountName=lake")],
    [connected(kind, vault_secret("a")) for kind in ("AzureBlobStorage", "AzureStorage")],
    [connected("AzureTableStorage", vault_secret("a"))],
    [connected("AzureBlobStorage", vault_secret("b"))],
    [
        service("Sftp", host="f.example.com", userName="u"),
        service("Sftp", host="F.example.com", port=22, userName="u", password=vault_secret("p")),
    ],
    [service("Sftp", host="f.example.com", port=2222, userName="u")],
    [service("Sftp", host="f.example.com", userName=vault_secret("user-one"))],
    [service("Sftp", host="f.example.com", userName=vault_secret("user-two"))],
    [
        service("FtpServer", host="f.example.com", userName="u"),
        service("FtpServer", host="ftp://F.example.com/", port=21, userName="u"),
    ],
    [service("AmazonS3"), service("AmazonS3", serviceUrl="https://s3.eu-west-1.amazonaws.com")],
    [service("GoogleCloudStorage")],
    [service("AmazonS3Compatible", serviceUrl="minio.example.com:9000")],
    [service("Lakehouse", artifactId="a1"), service("Lakehouse", artifactId="A1", workspaceId="w")],
]  # fmt: skip


@pytest.fixture
def opened(tmp_path):
    """Opens the one sandbox as a new process would, on a factory of these linked services."""
    workspaces = []

    def open_workspace(services, files=None):
        shutil.rmtree(tmp_path / "factory/linkedService", ignore_errors=True)
        folder = write_factory(tmp_path / "factory", services=VAULTS | services, files=files)
        workspaces.append(Workspace(folder, tmp_path / "sandbox"))
        workspaces[-1].prepare_sandbox()
        return workspaces[-1]

    yield open_workspace
    for workspace in workspaces:
        workspace.close()


def place(workspace, name, **parameters):
    return workspace.link(name, parameters).stand_in().name


def sql(workspace, name, text, **parameters):
    rows = Tables(workspace.link(name, parameters).database(), Attempt()).sql(text)
    return [value for row in rows for value in row.values()]


def files(workspace, name, **parameters):
    return Files(workspace.link(name, parameters).store(), Attempt())


def older_sandbox(tmp_path, databases=None, held=None):
    """As releases left it that named a stand-in by its database or its linked service alone."""
    (tmp_path / "sandbox/hosts").mkdir(parents=True)
    for name, text in (databases or {}).items():
        with closing(SandboxDatabase(tmp_path / f"sandbox/databases/{name}.duckdb")) as database:
            Tables(database, Attempt()).sql(text)
    for name, text in (held or {}).items():
        (tmp_path / "sandbox" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "sandbox" / name).write_text(text)


@pytest.mark.parametrize("addresses", [DATABASES, STORES], ids=["databases", "stores"])
def test_each_address_has_one_stand_in_of_its_own(opened, addresses):
    names = [[f"S{i}x{j}" for j in range(len(group))] for i, group in enumerate(addresses)]
    workspace = opened({
        name: definition
        for group, named in zip(addresses, names, strict=True)
        for name, definition in zip(named, group, strict=True)
    })  # fmt: skip
    foretold = {n: landing(workspace.links, workspace.factory, n) for group in names for n in group}
    by_place = {}
    for name in reversed(foretold):
        stand_in = workspace.link(name).stand_in()
        assert str(stand_in) == foretold[name]
        by_place.setdefault(stand_in.name.casefold(), []).insert(0, name)
    assert sorted(by_place.values()) == sorted(names)


def test_a_copy_between_two_servers_leaves_each_its_own_rows(build):
    services = {"Old": sales_on("old.example.com"), "New": sales_on("new.example.com")}
    datasets = {
        name: service("SqlServerTable", table="t")
        | {"linkedServiceName": reference(name, "LinkedService")}
        for name in services
    }
    ends = {"inputs": [reference("Old", "Dataset")], "outputs": [reference("New", "Dataset")]}
    copy = activity("Copy", "Copy", outer=ends, source={}, sink={"tableOption": "autoCreate"})
    factory = build(pipeline(copy), datasets, services)
    factory.tables("Old").insert("t", rows := [{"n": 1}, {"n": 2}])
    assert factory.run("Main").status == "Succeeded"
    assert factory.tables("Old").rows("t") == factory.tables("New").rows("t") == rows


@pytest.mark.parametrize(
    ("definition", "machines"),
    [
        (sales_on(".\\SQLEXPRESS"), 2),
        (service("FileServer", host="D:\\drop"), 2),
        (sales_on("localhost.example.com"), 1),
    ],
)
def test_each_integration_runtime_has_its_own_localhost(opened, definition, machines):
    runtimes = {"A": "North", "B": "South", "C": "north"}
    workspace = opened({
        name: definition | {"connectVia": reference(runtime, "IntegrationRuntime")}
        for name, runtime in runtimes.items()
    })  # fmt: skip
    a, b, c = (place(workspace, name) for name in runtimes)
    assert (a, len({a, b})) == (c, machines)


def test_a_name_stays_with_its_data_as_the_factory_changes(opened):
    first = {"Shop": sales_on("shop"), "Vault db": connected("SqlServer", vault_secret("s"))}
    workspace = opened(first)
    assert [place(workspace, name) for name in first] == ["sales.duckdb", "vault db.duckdb"]
    added = {"A": sales_on("archive"), "B": connected("SqlServer", vault_secret("s"))}
    workspace = opened(first | added)
    assert [place(workspace, name) for name in added | first] == [
        *("sales~archive.duckdb", "vault db.duckdb", "sales.duckdb", "vault db.duckdb")
    ]
    workspace = opened({"Renamed": added["A"], "B": added["B"]})
    assert [place(workspace, n) for n in ("Renamed", "B")] == [
        *("sales~archive.duckdb", "vault db.duckdb")
    ]


def test_a_service_that_was_never_used_holds_no_name(opened):
    place(opened({"Used": service("SqlServer"), "Shop": sales_on("mistyped")}), "Used")
    assert place(opened({"Shop": sales_on("shop")}), "Shop") == "sales.duckdb"


def test_processes_that_ask_at_once_get_different_names(opened):
    services = {"Db": with_parameter(sales_on("@linkedService().p"))}
    workspaces = [opened(services) for _ in range(6)]
    with ThreadPoolExecutor(6) as pool:
        places = list(pool.map(lambda n: place(workspaces[n], "Db", p=f"s{n}"), range(6)))
    assert len(set(places)) == 6
    assert [place(opened(services), "Db", p=f"s{n}") for n in range(6)] == places


def test_files_put_in_by_hand_are_found_by_each_service_with_that_secret(opened, tmp_path):
    (folder := tmp_path / "sandbox/storage/Second/box").mkdir(parents=True)
    (folder / "a.csv").write_text("a")
    hidden = connected("AzureBlobStorage", vault_secret("s"))
    workspace = opened({"First": hidden, "Second": hidden})
    assert (
        files(workspace, "First").list("") == files(workspace, "Second").list("") == ["box/a.csv"]
    )


def test_a_query_reads_the_account_that_its_url_names(opened):
    lake = {"Lake": service("AzureBlobFS", url="https://lake.dfs.core.windows.net")}
    other = {"lake ": service("FileServer", host="//lake"), "Db": service("SqlServer")}
    assert place(opened(other), "lake ") == "lake"
    files(workspace := opened(other | lake), "Lake").write("box/a.csv", "n\n7\n")
    query = """SELECT n FROM OPENROWSET(BULK 'https://lake.dfs.core.windows.net/box/a.csv',
        FORMAT = 'CSV', PARSER_VERSION = '2.0', HEADER_ROW = TRUE) WITH (n int) AS r"""
    assert sql(workspace, "Db", query) == [7]


def test_a_later_format_is_refused_by_name(opened, tmp_path):
    workspace = opened({"Db": service("SqlServer")})
    (tmp_path / "sandbox/stand-ins.json").write_text('{"format": 2}')
    with pytest.raises(HeadraceError, match="has format 2, but this Headrace reads only up to 1"):
        place(workspace, "Db")


def test_a_seed_reaches_each_database_that_a_run_uses(build):
    outer = {"linkedServiceName": reference("Db", "LinkedService", p="@item()")}
    add = activity("Add", "Script", outer=outer, scripts=[{"text": "INSERT pets VALUES (2)"}])
    by_name = service("SqlServer", server="s", database="@linkedService().p")
    factory = build(
        pipeline(for_each("Each", ["north", "south", "north"], add)),
        services={"Db": with_parameter(by_name)},
        files={"seed/Db.sql": "CREATE TABLE pets (id int) INSERT pets VALUES (1)"},
    )  # fmt: skip
    assert factory.run("Main").message == ""
    assert [len(factory.tables("Db", p=p).rows("pets")) for p in ("north", "south")] == [3, 2]
    with pytest.raises(HeadraceError, match=r"Invalid object name 'cats'.*north\.duckdb"):
        factory.tables("Db", p="north").sql("SELECT * FROM cats")


def test_a_seed_reaches_each_store_once(opened):
    hidden = connected("AzureBlobStorage", vault_secret("@linkedService().p"))
    services = {"Lake": with_parameter(hidden)}
    east = files(opened(services, {"seed/Lake/box/a.csv": "a"}), "Lake", p="east")
    east.store.delete(east.store.stat("box/a.csv"))
    workspace = opened(services)
    assert [files(workspace, "Lake", p=p).list("") for p in ("east", "west")] == [[], ["box/a.csv"]]


def test_services_that_share_a_database_run_each_different_script_once(opened):
    make = "CREATE TABLE t (n int) INSERT t VALUES (1)"
    seeds = {"seed/A.sql": make, "seed/B.more.sql": "INSERT t VALUES (2)", "seed/B.sql": make}
    workspace = opened(dict.fromkeys("AB", connected("SqlServer", vault_secret("s"))), seeds)
    assert sql(workspace, "B", "SELECT n FROM t ORDER BY n") == [1, 2]


def test_a_seed_that_fails_names_its_file_and_its_database(opened):
    with pytest.raises(HeadraceError, match=r"Db\.sql, in .*sales\.duckdb: Divide by zero"):
        opened({"Db": sales_on("shop")}, {"seed/Db.sql": "SELECT 1 / 0"})


def test_services_that_shared_an_older_stand_in_each_keep_its_data(opened, tmp_path):
    held = {"storage/f_u/a.csv": "a", "seeded/factory B.sql": "B.sql"}
    older_sandbox(tmp_path, {"sales": "CREATE TABLE t (n int) INSERT t VALUES (1)"}, held)
    services = {"A": sales_on("a"), "B": sales_on("b")} | {
        kind: service(kind, host="f", userName="u") for kind in ("FtpServer", "Sftp")
    }
    workspace = opened(services, {"seed/B.sql": "CREATE TABLE t (n int)"})
    sql(workspace, "A", "TRUNCATE TABLE t")
    assert sql(workspace, "B", "SELECT n FROM t") == [1]
    files(workspace, "FtpServer").write("b.csv", "b")
    assert files(workspace, "Sftp").list("") == ["a.csv"]
    assert sql(opened(services | {"C": sales_on("c")}), "C", "SELECT name FROM sys.tables") == []


def test_secrets_that_shared_an_older_stand_in_each_keep_its_data(opened, tmp_path):
    older_sandbox(tmp_path, {"db": "CREATE TABLE t (n int) INSERT t VALUES (1)"})
    hidden = connected("SqlServer", vault_secret("@linkedService().p"))
    workspace = opened({"Db": with_parameter(hidden)})
    sql(workspace, "Db", "TRUNCATE TABLE t", p="report")
    assert sql(workspace, "Db", "SELECT n FROM t", p="shop") == [1]


@pytest.mark.parametrize("server", ["@{linkedService().s}", "b"])
def test_servers_that_shared_a_database_named_by_a_parameter_keep_its_data(
    opened, tmp_path, server
):
    older_sandbox(tmp_path, {"north": "CREATE TABLE t (n int) INSERT t VALUES (1)"})
    declared = {"parameters": {"s": {"type": "string"}, "d": {"type": "string"}}}
    workspace = opened({
        name: connected("SqlServer", f"Server={host};Database=@{{linkedService().d}}") | declared
        for name, host in {"A": "a" if server == "b" else server, "B": server}.items()
    })  # fmt: skip
    sql(workspace, "A", "TRUNCATE TABLE t", s="a", d="north")
    assert sql(workspace, "B", "SELECT n FROM t", s="b", d="north") == [1]


def test_older_stand_ins_of_one_secret_keep_their_data(opened, tmp_path):
    older_sandbox(tmp_path, held={"storage/B/box/b.csv": "b", "storage/C/box/c.csv": "c"})
    workspace = opened(dict.fromkeys("ABC", connected("AzureBlobStorage", vault_secret("s"))))
    assert [place(workspace, name) for name in "ABC"] == ["B", "B", "C"]


def test_an_older_name_stays_with_the_service_that_was_not_bound_elsewhere(opened, tmp_path):
    older_sandbox(tmp_path, {"sales": "CREATE TABLE t (n int)"})
    binding = {"headrace.toml": 'linkedServices.A.server = "127.0.0.1"'}
    assert place(opened({"A": sales_on("a"), "B": sales_on("b")}, binding), "B") == "sales.duckdb"


def test_an_older_database_is_seeded_only_if_it_is_empty(opened, tmp_path):
    databases = {"north": "SELECT 1", "south": "CREATE TABLE pets (id int)"}
    older_sandbox(tmp_path, databases, {"seeded/factory Db.sql": "Db.sql"})
    workspace = opened(
        {"Db": with_parameter(service("SqlServer", server="s", database="@linkedService().p"))},
        {"seed/Db.sql": "CREATE TABLE pets (id int) INSERT pets VALUES (1)"},
    )
    assert [sql(workspace, "Db", "SELECT id FROM pets", p=p) for p in databases] == [[1], []]
