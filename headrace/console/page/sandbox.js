// The sandbox's databases and files.

import { get, post } from "./api.js";
import { isReal, templateButton } from "./catalogue.js";
import { fill, h } from "./dom.js";
import { codeBox } from "./editor.js";
import { fileBrowser } from "./files.js";
import { counted } from "./format.js";
import { go, page } from "./pages.js";
import {
  card,
  choice,
  dialog,
  empty,
  field,
  form,
  heading,
  notice,
  pageButton,
  sampleTable,
  submitButton,
} from "./widgets.js";

const LIST_TABLES = "SELECT TABLE_SCHEMA, TABLE_NAME, TABLE_TYPE\nFROM INFORMATION_SCHEMA.TABLES\nORDER BY 1, 2";

// A page that works on one linked service of a kind, which the address names.
async function onService(view, kind, title, about, draw) {
  const services = (await get("/console/services")).filter((each) => each.kind === kind && !isReal(each));
  const service = services.find(({ name }) => name === view.subject) ?? services[0];
  const chooser = choice(
    services.map(({ name }) => name),
    service?.name,
    { "data-key": "service", onchange: () => go(view.name, chooser.value) },
  );
  return [
    heading(title, { about }),
    service
      ? [h(".fields", field("Linked service", chooser)), draw(service)]
      : card(
          null,
          empty(
            "service",
            `The sandbox has no ${kind}`,
            `It makes one for each linked service that is a ${kind}.`,
            templateButton(),
          ),
        ),
  ];
}

function queryBox({ name: service }) {
  const remembered = `sql ${service}`;
  const { box, element } = codeBox("Query", sessionStorage[remembered] ?? LIST_TABLES, "Enter");
  box.addEventListener("input", () => sessionStorage.setItem(remembered, box.value));
  const results = h(".stack");
  const run = async () => {
    fill(results);
    const selected = box.value.slice(box.selectionStart, box.selectionEnd);
    const { sets, recordsAffected, messages, rolledBack } = await post("/authoring/sql", selected || box.value, {
      service,
    });
    fill(
      results,
      sets.map(sampleTable),
      messages.map((message) => h("p.muted", message)),
      rolledBack && notice("halted", rolledBack),
      !rolledBack && !sets.length && notice("good", `Done. ${counted(recordsAffected, "row")} affected.`),
    );
  };
  return [form(run, element, h(".actions", submitButton("Run", "play"), h("span.muted", "Ctrl+Enter runs the selection, or all of it"))), results];
}

async function previewFile(service, path) {
  const shown = await post("/authoring/source/preview", { service, path }).then(sampleTable, (error) =>
    notice("halted", error.message),
  );
  dialog(path, h(".stack", shown, h(".actions", pageButton("Copy this file", "wizard", null, { service, path }))), {
    wide: true,
  });
}

page(
  "sql",
  "SQL",
  (view) => onService(view, "database", "SQL", "T-SQL, run on the sandbox's own database.", queryBox),
  { group: "Sandbox", symbol: "database" },
);
page(
  "files",
  "Files",
  (view) =>
    onService(view, "store", "Files", "An upload fires blob triggers, as it would in Azure.", (service) =>
      fileBrowser(service, (path) => previewFile(service.name, path)),
    ),
  { group: "Sandbox", symbol: "folder" },
);
