// Datasets and linked services.

import { get, post, segment } from "./api.js";
import { catalogue, described, editButton, isReal, rowActions, soundness, templateButton } from "./catalogue.js";
import { h } from "./dom.js";
import { host, page } from "./pages.js";
import { probeForm } from "./parameters.js";
import {
  button,
  card,
  dialog,
  empty,
  facts,
  heading,
  jsonBlock,
  link,
  notice,
  pageButton,
  problemList,
  sampleTable,
} from "./widgets.js";

// The page of one dataset or linked service: what `probe` finds, then its definition.
async function definitionPage(view, { list, title, adfPath, known, label, probe }) {
  const entry = (await get(`/console/${list}`)).find(({ name }) => name.toLowerCase() === view.subject.toLowerCase());
  // A file that can't be read has no properties, and its problems say why.
  const { properties } = await get(`/${adfPath}/${segment(view.subject)}`).catch((error) => {
    if (!entry?.problems.length) throw error;
    return {};
  });
  const { name } = entry;
  const probing = probeForm(label, entry.parameters, (given) => probe(name, given), view);
  view.title(name);
  return [
    heading(name, { trail: link(title, list), about: entry.description, actions: editButton(entry) }),
    facts([["Type", entry.type], ...known(entry)]),
    problemList(entry.problems),
    properties && [
      card(null, h(".stack.padded", probing)),
      card(null, h(".padded", jsonBlock("Definition", properties))),
    ],
  ];
}

async function previewDataset(name, given) {
  return sampleTable(await post("/console/dataset/preview", given, { name }));
}

async function tryConnection(name, given) {
  const { reached, message } = await post("/console/service/test", given, { name });
  return notice(reached ? "good" : "halted", message);
}

function serviceLink({ service }) {
  return service && link(service, "services", service);
}

function landingOf(service) {
  return isReal(service) ? h("span.pill.halted", "The real service") : h("code.place", service.lands);
}

async function datasetList(view) {
  const row = (entry) => [
    described(link(entry.name, "datasets", entry.name), entry),
    entry.type,
    serviceLink(entry),
    soundness(entry),
    rowActions(pageButton("Preview", "datasets", entry.name)),
  ];
  const nothing = empty(
    "dataset",
    "No datasets yet",
    "A dataset names a file, a folder or a table in a linked service.",
    pageButton("Copy data", "wizard"),
    templateButton(),
  );
  return [
    heading("Datasets"),
    catalogue(view, await get("/console/datasets"), ["Name", "Type", "Linked service", "State", ""], row, nothing),
  ];
}

function datasetPage(view) {
  const known = (entry) => [["Linked service", serviceLink(entry)]];
  return definitionPage(view, {
    list: "datasets",
    title: "Datasets",
    adfPath: "datasets",
    known,
    label: "Preview data",
    probe: previewDataset,
  });
}

function testButton({ name, parameters }) {
  const test = () =>
    dialog(
      name,
      h(
        ".stack",
        probeForm("Test", parameters, (given) => tryConnection(name, given), { asked: true }),
      ),
    );
  return button("Test connection", test, { "data-key": `test ${name}` });
}

async function serviceList(view) {
  const about = host.about.live
    ? "Each reaches its real service."
    : "The sandbox stands in for each, unless headrace.toml binds it elsewhere.";
  const row = (entry) => [
    described(link(entry.name, "services", entry.name), entry),
    entry.type,
    landingOf(entry),
    soundness(entry),
    rowActions(testButton(entry)),
  ];
  const nothing = empty(
    "service",
    "No linked services yet",
    "A linked service says where a store, a database or an API is.",
    templateButton(),
  );
  return [
    heading("Linked services", { about }),
    catalogue(view, await get("/console/services"), ["Name", "Type", "Bound to", "State", ""], row, nothing),
  ];
}

function servicePage(view) {
  const known = (entry) => [["Bound to", landingOf(entry)]];
  return definitionPage(view, {
    list: "services",
    title: "Linked services",
    adfPath: "linkedservices",
    known,
    label: "Test connection",
    probe: tryConnection,
  });
}

page("datasets", "Datasets", (view) => (view.subject ? datasetPage(view) : datasetList(view)), {
  group: "Factory",
  symbol: "dataset",
  follows: true,
});
page("services", "Linked services", (view) => (view.subject ? servicePage(view) : serviceList(view)), {
  group: "Factory",
  symbol: "service",
  follows: true,
});
