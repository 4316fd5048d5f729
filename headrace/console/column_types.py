"""The types that the copy wizard suggests for a source's text columns."""

from contextlib import closing
from dataclasses import replace

from headrace.copying.translator import Flattening, Translator, TypeName
from headrace.datasets import kind_of
from headrace.definitions.factory import Factory
from headrace.definitions.model import Reference
from headrace.runs.calls import use_of
from headrace.runs.runtime import Runtime
from headrace.values import Json

from .probes import fresh_linker, limited

_WHOLE = r"-?(0|[1-9]\d{0,17})"
"""A leading zero marks a code, such as 007, which must stay text."""
_SPELLINGS: dict[TypeName, str] = {
    "Int64": _WHOLE,
    "Decimal": rf"{_WHOLE}(\.\d{{1,18}})?",
    "Boolean": "(?i:true|false)",
    "Date": r"\d{4}-\d\d-\d\d",
    "DateTime": r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?",
}


def suggested_types(
    runtime: Runtime, factory: Factory, dataset: str, options: Json
) -> dict[str, TypeName]:
    """By column, the first type that all of its values are spelled as. It reads every row."""
    import pyarrow.compute as pc

    from headrace.copying.planning import Target
    from headrace.copying.translating import Translation
    from headrace.rows.convert import is_plain_text

    linker, reference = fresh_linker(runtime, factory), Reference(reference_name=dataset)
    translator = Translator(column_flatten_settings=Flattening(flatten_column_delimiter="."))
    left: dict[str, list[TypeName]] = {}
    with limited() as attempt:
        use = use_of(linker, reference, attempt, lambda request: runtime.web.open(request, attempt))
        use = replace(use, options=options)
        shaped = Translation(use, translator, Target("types"), merging=False)
        with kind_of(use.dataset.type).source(use) as read, closing(shaped(read)) as parts:
            for batch in (batch for part in parts for batch in part.rows):
                for field, values in zip(batch.schema, batch.columns, strict=True):
                    if is_plain_text(field) and pc.max(pc.binary_length(values)).as_py():
                        left[field.name] = [
                            name
                            for name in left.get(field.name, _SPELLINGS)
                            if not pc.match_substring_regex(
                                values, f"^({_SPELLINGS[name]})?$"
                            ).false_count
                        ]
    return {column: names[0] for column, names in left.items() if names}
