"""The console's routes that write definitions or run SQL. Only `serve` has them."""

import shutil
from collections.abc import Callable
from typing import BinaryIO

from headrace.authoring import copy_job, editing, ends, gallery, templates
from headrace.authoring.folder import why_closed
from headrace.connectors.attempt import Attempt
from headrace.connectors.databases import LEFT_OPEN
from headrace.connectors.links import ServiceLink
from headrace.connectors.sql.text import parse_name
from headrace.connectors.stores import join
from headrace.console import column_types, outlines, probes
from headrace.console.samples import Column, Sample, columns_of, sample
from headrace.errors import HeadraceError
from headrace.runs.records import Record
from headrace.runs.runtime import Runtime
from headrace.values import JsonObject

from .endpoints import Endpoint

_RESULT_ROWS = 1000


class Destination(Record, frozen=True):
    exists: bool
    columns: list[Column] | None = None
    """Of a table that exists."""


def choices(runtime: Runtime) -> JsonObject:
    return {
        "templates": [each for each in gallery.TEMPLATES if not each.is_workspace],
        "serviceTypes": [*ends.STORES, *ends.DATABASES],
        "whyClosed": why_closed(runtime.factory),
    }


def add_template(runtime: Runtime, name: str) -> list[str]:
    linker = probes.fresh_linker(runtime, runtime.factory)
    return templates.add(gallery.template(name), runtime.factory, lambda n: linker.named(n, {}))


def preview_source(runtime: Runtime, body: ends.End) -> Sample:
    factory, dataset, settings = copy_job.with_dataset(runtime.factory, body)
    return probes.preview(runtime, factory, dataset, {}, settings)


def suggest_types(runtime: Runtime, body: ends.End) -> JsonObject:
    return dict(
        column_types.suggested_types(runtime, *copy_job.with_dataset(runtime.factory, body))
    )


def destination(runtime: Runtime, body: ends.End) -> Destination:
    """One that can't be written is refused."""
    side = ends.side_for(runtime.factory, body, "sink")
    link = probes.link_to(runtime, body.service, {})
    if side.quoted_table is None:
        return Destination(link.store().stat(join(body.path)) is not None)
    with probes.limited() as attempt, link.database().session(attempt) as session:
        columns = session.columns(parse_name(body.path))
    return Destination(False) if columns is None else Destination(True, columns_of(columns))


def create_copy(runtime: Runtime, body: copy_job.CopyJob) -> list[str]:
    return copy_job.create(runtime.factory, body)


def read_file(runtime: Runtime, file: str) -> editing.Text:
    return editing.read(runtime.factory, file)


def save_file(runtime: Runtime, file: str, body: editing.Text) -> editing.Text:
    return editing.save(runtime.factory, file, body)


def file_problems(runtime: Runtime, file: str, reload: Callable[[], None]) -> list[outlines.Flaw]:
    """It takes the saved file in, so that a factory which no longer loads fails no save."""
    try:
        reload()
    except HeadraceError as error:
        message = runtime.links.redactor.redact(str(error))
        return [outlines.Flaw(message=message, file="", path="$")]
    documents = (d for d in runtime.factory.contents.documents if d.file == file)
    return outlines.flaws(p for d in documents for p in runtime.problems(d.kind, d.name))


def list_folder(runtime: Runtime, service: str, folder: str = "") -> probes.Listing:
    return probes.folder_listing(probes.link_to(runtime, service, {}), folder)


def upload(
    runtime: Runtime, service: str, path: str, body: BinaryIO, overwrite: bool = False
) -> None:
    store = _stand_in(runtime, service).store()
    with store.create(join(path), Attempt(), replace=overwrite) as file:
        shutil.copyfileobj(body, file)


def run_sql(runtime: Runtime, service: str, body: str) -> JsonObject:
    database = _stand_in(runtime, service).database()
    with probes.limited() as attempt, database.session(attempt) as session:
        results = session.execute(body)
        sets = [sample(rows.schema, rows, _RESULT_ROWS) for rows in results.sets]
        rolled_back = LEFT_OPEN if session.in_transaction() else None
    return {
        "sets": sets,
        "recordsAffected": 0 if rolled_back else results.records_affected,
        "messages": results.messages,
        "rolledBack": rolled_back,
    }


def _stand_in(runtime: Runtime, service: str) -> ServiceLink:
    if (link := probes.link_to(runtime, service, {})).is_real:
        message = f"'{link.name}' is a real service here, and this page works only on the sandbox."
        raise HeadraceError(message, code="Forbidden")
    return link


def endpoints(reload: Callable[[], None]) -> list[Endpoint]:
    def problems(runtime: Runtime, file: str) -> list[outlines.Flaw]:
        return file_problems(runtime, file, reload)

    return [
        Endpoint("GET", "/choices", choices),
        Endpoint("POST", "/template", add_template, then=reload),
        Endpoint("POST", "/source/preview", preview_source),
        Endpoint("POST", "/source/types", suggest_types),
        Endpoint("POST", "/destination", destination),
        Endpoint("POST", "/copy", create_copy, then=reload),
        Endpoint("GET", "/file", read_file),
        Endpoint("PUT", "/file", save_file),
        Endpoint("GET", "/file/problems", problems),
        Endpoint("GET", "/folder", list_folder),
        Endpoint("PUT", "/upload", upload),
        Endpoint("POST", "/sql", run_sql),
    ]
