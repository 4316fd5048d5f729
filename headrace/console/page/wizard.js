// The copy wizard. Each step adds to `job`, which the server turns into ADF's JSON.

import { get, post } from "./api.js";
import { bound, boundChoice } from "./bindings.js";
import { closedFactory, isReal, templateButton } from "./catalogue.js";
import { fill, h } from "./dom.js";
import { fileBrowser } from "./files.js";
import { counted } from "./format.js";
import { checkColumns, columnStep } from "./mapping.js";
import { caution, go, host, page } from "./pages.js";
import { startRun } from "./parameters.js";
import {
  button,
  card,
  dialog,
  empty,
  facts,
  field,
  form,
  heading,
  notice,
  sampleTable,
  submitButton,
  toast,
} from "./widgets.js";

const ENCODINGS = [["", "UTF-8"], "UTF-16", "WINDOWS-1252", "WINDOWS-1250", "ISO-8859-1", "SHIFT-JIS"];
const ESCAPES = [
  ['"', 'Doubled: ""'],
  ["\\", 'After a backslash: \\"'],
];
const DELIMITERS = [
  ["", "By the file's name"],
  [",", "Comma"],
  [";", "Semicolon"],
  ["\t", "Tab"],
  ["|", "Bar"],
];
const WRITES = [
  ["append", "Add the rows"],
  ["replace", "Replace its rows"],
  ["upsert", "Update by key, and add the rest"],
];
const WHEN = [
  ["now", "Run it now"],
  ["later", "Only save it"],
  ["15 Minute", "Every 15 minutes"],
  ["1 Hour", "Every hour"],
  ["1 Day", "Every day"],
  ["1 Week", "Every week"],
];

function endFields(wizard, end) {
  const isFile = wizard.isFile(end);
  const path = bound(end, "path", { required: true, placeholder: isFile ? "container/folder/file.csv" : "dbo.orders" });
  const browse = () => {
    const open = dialog(
      "Choose a file",
      fileBrowser(wizard.serviceOf(end), (chosen) => {
        path.value = end.path = chosen;
        open.close();
      }),
      { wide: true },
    );
  };
  return h(
    ".fields",
    field(
      "Linked service",
      boundChoice(
        end,
        "service",
        wizard.services.map(({ name, type }) => [name, `${name} (${type})`]),
        wizard.draw,
      ),
    ),
    h(".grow", field(isFile ? "File" : "Table", path)),
    isFile && button(isReal(wizard.serviceOf(end)) ? "Browse" : "Browse or upload", browse, { symbol: "folder" }),
  );
}

function sourceStep(wizard, { source }) {
  return [
    endFields(wizard, source),
    wizard.isFile(source) && [
      h(
        ".fields",
        field("Lines above the header", bound(source, "skipLines", { type: "number", min: 0 })),
        h("label.inline", bound(source, "header", { type: "checkbox" }), "The first row is a header"),
      ),
      h(
        ".fields",
        field("Delimiter, for text", boundChoice(source, "delimiter", DELIMITERS)),
        field("Quotes in values", boundChoice(source, "escape", ESCAPES)),
        field("Encoding", boundChoice(source, "encoding", ENCODINGS)),
        field("Sheet, for Excel", bound(source, "sheet", { placeholder: "The first" })),
      ),
    ],
  ];
}

async function readSource(wizard, job) {
  const sample = await post("/authoring/source/preview", job.source);
  if (!sample.columns.length) throw new Error("The source is empty, so it has no columns to copy.");
  if (JSON.stringify(sample.columns) !== JSON.stringify(wizard.sample?.columns)) {
    wizard.columns = sample.columns.map(({ name, path }) => ({
      source: name,
      path,
      sink: name,
      type: "",
      isCopied: true,
      isKey: false,
    }));
  }
  wizard.sample = sample;
}

function destinationStep(wizard, job) {
  return [
    endFields(wizard, job.sink),
    wizard.isFile(job.sink)
      ? h("p.muted", "The name's ending gives the format: .csv, .tsv, .json, .jsonl, .parquet, .avro or .orc.")
      : h(".fields", field("If the table exists", boundChoice(job, "write", WRITES))),
  ];
}

async function readDestination(wizard, job) {
  const { exists, columns } = await post("/authoring/destination", job.sink);
  const isFile = wizard.isFile(job.sink);
  if (isFile) job.write = "append";
  wizard.existing = columns;
  wizard.overwrites = exists && (isFile || job.write === "replace");
  const stem = wizard.isFile(job.source) ? job.source.path.split("/").at(-1).split(".")[0] : job.source.path;
  job.name ||= `Copy_${stem.replace(/\W+/g, "_")}`;
}

function finishStep(wizard, job) {
  const stays = host.about.live ? " A schedule stays stopped here until you start it." : "";
  return [
    facts([
      ["From", `${job.source.service}: ${job.source.path}`],
      ["To", `${job.sink.service}: ${job.sink.path}`],
      ["Columns", wizard.columns.filter(({ isCopied }) => isCopied).length],
    ]),
    h(
      ".fields",
      field("Pipeline name", bound(job, "name", { required: true })),
      field("When", boundChoice(wizard, "when", WHEN, wizard.draw)),
      /^\d/.test(wizard.when) && field("Starting", bound(wizard, "start", { type: "datetime-local", required: true })),
    ),
    /Day|Week/.test(wizard.when) && h("p.muted", "It repeats by UTC, so daylight saving moves its local time."),
    wizard.overwrites && notice("halted", `${job.sink.path} is there already. Each run replaces all that it holds.`),
    caution() && notice("halted", caution(), stays),
  ];
}

async function createCopy(wizard, job) {
  const copied = wizard.columns.filter(({ isCopied }) => isCopied);
  const isUnchanged =
    job.source.header && wizard.columns.every((each) => each.isCopied && each.sink === each.source && !each.type);
  const [interval, frequency] = wizard.when.split(" ");
  const files = await post("/authoring/copy", {
    ...job,
    columns: isUnchanged
      ? []
      : copied.map(({ source, path, sink, type }) => ({
          source,
          path,
          sink,
          type: (!wizard.existing && type) || null,
        })),
    keys: copied.filter(({ isKey }) => isKey).map(({ sink }) => sink),
    schedule: frequency && { frequency, interval: Number(interval), startTime: new Date(wizard.start) },
  });
  toast(`Wrote ${counted(files.length, "file")}.`);
  if (frequency) return go("triggers");
  if (wizard.when === "later") return go("pipelines", job.name);
  await startRun(job.name, {}).catch((error) => {
    toast(error.message, "bad");
    go("pipelines", job.name);
  });
}

const STEPS = [
  { title: "Source", draw: sourceStep, leave: readSource },
  { title: "Preview", draw: (wizard) => sampleTable(wizard.sample) },
  { title: "Destination", draw: destinationStep, leave: readDestination },
  { title: "Columns", draw: columnStep, leave: checkColumns },
  { title: "Finish", draw: finishStep, leave: createCopy },
];

async function wizardPage(view) {
  const [all, { serviceTypes, whyClosed }] = await Promise.all([get("/console/services"), get("/authoring/choices")]);
  const services = all.filter(
    ({ type, parameters }) => serviceTypes.includes(type) && !parameters.some(({ required }) => required),
  );
  const top = heading("Copy data", { about: "Writes a pipeline and two datasets, in JSON that ADF Studio can open." });
  if (whyClosed) return [top, closedFactory(whyClosed)];
  if (!services.length)
    return [
      top,
      card(
        null,
        empty(
          "service",
          "Nowhere to copy from",
          "A copy needs a linked service that is a file store or a database.",
          templateButton(),
        ),
      ),
    ];
  const first = (kind) => (services.find((each) => each.kind === kind) ?? services[0]).name;
  const job = {
    name: "",
    source: {
      service: services.find(({ name }) => name === view.query.service)?.name ?? first("store"),
      path: view.query.path ?? "",
      delimiter: "",
      escape: '"',
      encoding: "",
      sheet: "",
      header: true,
      skipLines: 0,
    },
    sink: { service: first("database"), path: "" },
    write: "append",
  };
  const element = h(".stack");
  let position = 0;
  const move = (by) => {
    position += by;
    wizard.draw();
    element.querySelector("form :is(input, select, [type=submit])").focus({ preventScroll: true });
  };
  const localNow = new Date(Date.now() - new Date().getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  const wizard = {
    services,
    when: caution() ? "later" : "now",
    start: localNow,
    serviceOf: (end) => services.find(({ name }) => name === end.service),
    isFile: (end) => wizard.serviceOf(end).kind === "store",
    draw() {
      const [step, isLast] = [STEPS[position], position === STEPS.length - 1];
      const next = async () => {
        await step.leave?.(wizard, job);
        // Back may have been pressed meanwhile.
        if (!isLast && STEPS[position] === step) move(1);
      };
      fill(
        element,
        h(
          "ol.steps",
          STEPS.map(({ title }, index) =>
            h(index < position ? "li.done" : "li", { "aria-current": index === position && "step" }, title),
          ),
        ),
        card(
          null,
          h(
            ".padded",
            form(
              next,
              step.draw(wizard, job),
              h(".actions", position > 0 && button("Back", () => move(-1)), submitButton(isLast ? "Create" : "Next")),
            ),
          ),
        ),
      );
    },
  };
  wizard.draw();
  return [top, element];
}

page("wizard", "Copy data", wizardPage, { group: "Create", symbol: "copy" });
