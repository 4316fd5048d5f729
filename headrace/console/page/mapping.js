// The wizard's step that picks, renames and types the columns.

import { post } from "./api.js";
import { bound, boundChoice } from "./bindings.js";
import { h } from "./dom.js";
import { button, table } from "./widgets.js";

const COLUMN_TYPES = [
  ["", "As it is"],
  "String",
  "Int32",
  "Int64",
  ["Decimal", "Decimal (38, 18)"],
  "Double",
  "Boolean",
  "Date",
  "DateTime",
  "DateTimeOffset",
  "Guid",
];

export function columnStep(wizard, job) {
  const { columns, existing, sample } = wizard;
  const suggest = async () => {
    const types = new Map(Object.entries(await post("/authoring/source/types", job.source)));
    for (const column of columns) column.type = types.get(column.source) ?? column.type;
    wizard.draw();
  };
  const isUpsert = job.write === "upsert";
  return [
    existing
      ? [
          h("p.muted", "The table exists, so values take the types of its columns."),
          h(
            "datalist",
            { id: "existing" },
            existing.map(({ name, type }) => h("option", { value: name }, type)),
          ),
        ]
      : h(
          ".actions",
          button("Suggest types", suggest),
          h("span.muted", "From all of the source's rows. A column with a code such as 007 stays text."),
        ),
    table(
      ["Copy", "Source", "Example", "Destination", "Type", "Key"],
      columns.map((column, index) => [
        bound(column, "isCopied", { type: "checkbox", "aria-label": `Copy ${column.source}` }),
        column.source,
        h("span.one-line.muted", sample.rows.find((row) => row[index])?.[index]),
        bound(column, "sink", { list: "existing", "aria-label": `Destination of ${column.source}` }),
        !existing && boundChoice(column, "type", COLUMN_TYPES, null, `Type of ${column.source}`),
        isUpsert && bound(column, "isKey", { type: "checkbox", "aria-label": `${column.source} is a key` }),
      ]),
    ),
  ];
}

export function checkColumns({ columns, existing }, job) {
  const copied = columns.filter(({ isCopied }) => isCopied);
  const fold = (name) => name.trim().toLowerCase();
  const names = copied.map(({ sink }) => fold(sink));
  if (!copied.length) throw new Error("Choose at least one column to copy.");
  if (job.write === "upsert" && !copied.some(({ isKey }) => isKey)) throw new Error("Choose at least one key column.");
  const stray = existing && copied.find((_, index) => !existing.some(({ name }) => fold(name) === names[index]));
  if (stray)
    throw new Error(`The table has no column '${stray.sink}'. Choose one of its own, or don't copy '${stray.source}'.`);
}
