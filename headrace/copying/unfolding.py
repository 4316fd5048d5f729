"""Turns documents into columns: by the mapping's JSON paths, or by flattening them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pyarrow as pa

from headrace.errors import HeadraceError
from headrace.formats.base import Wanted
from headrace.rows.adf_types import type_name
from headrace.rows.documents import Path, as_columns, dotted, parse_path, tree_of
from headrace.rows.json_rows import has_documents
from headrace.rows.names import folded
from headrace.rows.trees import TEXT_KEY, Tree, folded_key

from .translator import NESTED_TYPES, Column, Mapping, Translator

_WHOLE = {None, *NESTED_TYPES}
_BATCH_CELLS = 5_000_000


def needs_unfolding(schema: pa.Schema, translator: Translator, *, to_json: bool) -> bool:
    mappings = translator.all_mappings()
    if has_documents(schema):
        return bool(mappings or translator.collection_reference) or not to_json
    deep = (len(parse_path(m.source.path)[1]) != 1 for m in mappings if m.source.path)
    return bool(translator.collection_reference) or any(deep)


def wanted_by(translator: Translator) -> Wanted | None:
    if not (reference := translator.collection_reference.strip()):
        return None
    paths = (_path_of(mapping.source) for mapping in translator.all_mappings())
    return Wanted(parse_path(reference)[1], tuple(path for rooted, path in paths if rooted))


class Unfolder:
    """Its columns are text, or JSON for a JSON sink. `types` are those the first batch suggests.

    When `guessing`, the sink takes those types for the columns that no mapping gives one.
    """

    def __init__(self, translator: Translator, *, to_json: bool, guessing: bool = False) -> None:
        self._translator, self._to_json, self._guessing = translator, to_json, guessing
        self._mappings = translator.all_mappings()
        reference = translator.collection_reference.strip()
        self._collection = parse_path(reference)[1] if reference else ()
        self._paths = [_path_of(mapping.source) for mapping in self._mappings]
        spellings = {(rooted, dotted(path)) for rooted, path in self._paths}
        self._exact = len({(rooted, folded(text)) for rooted, text in spellings}) < len(spellings)
        """The mapping tells keys apart by their case."""
        self._started = False
        self._guessed: list[int] = []
        self._owner, self._documents_before = "", 0
        self.types: list[pa.DataType] = []
        self.schema = pa.schema([])
        self.documents: Sequence[int] = ()
        """The document that each row of the latest batch came from."""

    def unfold(self, batch: pa.RecordBatch | None, owner: str) -> Iterator[pa.RecordBatch]:
        """One batch, or several if it has many rows and columns."""
        if owner != self._owner:
            self._owner, self._documents_before = owner, 0
        roots = items = tree_of(batch, exact=self._exact)
        count, parents = 0 if batch is None else batch.num_rows, None
        self.documents = range(count)
        if self._collection:
            items, parents = self._items(roots)
            self.documents = parents.to_pylist()
        if self._mappings:
            yield self._mapped(roots, items, parents)
        else:
            yield from self._flattened(items.exactly())
        self._documents_before += count

    def _mapped(self, roots: Tree, items: Tree, parents: pa.Array | None) -> pa.RecordBatch:
        trees = [(roots if rooted else items).at(path) for rooted, path in self._paths]
        if first := not self._started:
            self._require_any(trees, items)
            self._settle(trees)
        arrays = self._columns(trees, first)
        for index, (rooted, _) in enumerate(self._paths):
            if rooted and self._collection:
                arrays[index] = arrays[index].take(parents)
        return pa.RecordBatch.from_arrays(arrays, schema=self.schema)

    def _flattened(self, items: Tree) -> Iterator[pa.RecordBatch]:
        self._discover(items)
        paths, documents = [path for _, path in self._paths], self.documents
        if first := not self._started:
            self._settle([items.found_at(path) for path in paths])
        step = max(_BATCH_CELLS // max(len(paths), 1), 1)
        for start in range(0, len(documents) or 1, step):
            piece = items.rows(start, start + step) if len(documents) > step else items
            self.documents = documents[start : start + step]
            trees = [piece.at(path) if piece.has(path) else None for path in paths]
            yield pa.RecordBatch.from_arrays(self._columns(trees, first), schema=self.schema)

    def _columns(self, trees: Sequence[Tree | None], first: bool) -> list[pa.Array]:
        """A column without a tree is all null."""
        if not first:
            self._hold_to_guesses(trees)
        nulls, arrays = pa.nulls(len(self.documents), pa.string()), []
        for tree, kind in zip(trees, self.schema.types, strict=True):
            values = nulls
            if tree is not None:
                values = tree.as_texts() if kind == pa.string() else tree.as_json()
            arrays.append(values if values.type == kind else values.cast(kind))
        return arrays

    def _require_any(self, trees: list[Tree], items: Tree) -> None:
        if all(tree.is_absent for tree in trees) and (keys := items.names()):
            raise HeadraceError(
                f"Nothing that the mapping reads is in {self._owner}, whose objects have "
                f"{', '.join(map(repr, keys[:8]))}. Correct the mapping's paths, or if the rows "
                "are in an array, name it as the translator's collectionReference."
            )

    def _settle(self, trees: list[Tree]) -> None:
        separator = self._translator.column_flatten_settings.flatten_column_delimiter
        typed = {n for n, m in enumerate(self._mappings) if {m.source.type, m.sink.type} - _WHOLE}
        self.schema = pa.schema(
            (
                dotted(path, separator),
                pa.json_() if self._to_json and n not in typed else pa.string(),
            )
            for n, (_, path) in enumerate(self._paths)
        )
        self.types, self._started = [tree.likely_type() for tree in trees], bool(self.documents)
        if self._guessing and not self._to_json:
            self._guessed = [index for index in range(len(trees)) if index not in typed]

    def _hold_to_guesses(self, trees: Sequence[Tree | None]) -> None:
        """Conversion would take a late "007" for 7, and round a long fraction."""
        for index in self._guessed:
            tree, kind = trees[index], self.types[index]
            if tree is not None and not tree.fits(kind):
                row = tree.first_misfit(kind)
                document = row if self._paths[index][0] else self.documents[row]
                column = self.schema.field(index)
                raise HeadraceError(
                    f"{self._owner}, object {self._documents_before + document + 1}, column "
                    f"'{column.name}': {tree.json[row].as_py():.80} isn't an exact "
                    f"{type_name(column.with_type(kind))}, as the first objects' values were. "
                    "Give the column a type in the translator's mappings."
                )

    def _items(self, roots: Tree) -> tuple[Tree, pa.Array]:
        found = roots.at(self._collection)
        if self.documents and not self._started and not found.kinds:
            raise HeadraceError(
                f"Nothing in {self._owner} is at {self._translator.collection_reference}. "
                "Correct the translator's collectionReference."
            )
        return found.items()

    def _discover(self, items: Tree) -> None:
        whole = self._to_json or self._translator.column_flatten_settings.treat_struct_as_string
        paths = as_columns(zip(items.names()) if whole else items.leaves(), self._owner)
        if self._collection and items.kinds - {"object"}:
            raise HeadraceError(
                f"The collection in {self._owner} holds plain values. Add a mapping."
            )
        if not self._started:
            self._paths = [(False, path) for path in paths]
            return
        known = {path for _, path in self._paths}
        # Where columns lie inside, an empty object loses nothing; nor does an element's bare text.
        opened = {path[:length]: {"object"} for path in known for length in range(len(path))}
        texts = (path[:-1] for path in known if folded_key(str(path[-1])) == TEXT_KEY)
        opened |= {path: {"object", "text", "number", "truth"} for path in texts}
        for path in paths:
            covered = any(path[:length] in known for length in range(1, len(path) + 1))
            if not covered and items.found_at(path).kinds - opened.get(path, set()):
                raise HeadraceError(
                    f"{self._owner} has '{dotted(path)}', which the first objects lacked, so there "
                    "is no column for it. List the columns in the translator's mappings."
                )


def by_position(mappings: Sequence[Mapping]) -> list[Mapping]:
    """The same mappings, reading an `Unfolder`'s columns."""
    return [
        Mapping(source=replace(mapping.source, ordinal=ordinal, name=""), sink=mapping.sink)
        for ordinal, mapping in enumerate(mappings, 1)
    ]


def _path_of(source: Column) -> tuple[bool, Path]:
    if not (source.path or source.name):
        raise HeadraceError("A mapping from JSON needs a path or a name for each source column.")
    return parse_path(source.path) if source.path else (False, (source.name,))
