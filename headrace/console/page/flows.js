import { get, post } from "./api.js";
import { catalogue, described, editButton, problemCard, soundness, templateButton } from "./catalogue.js";
import { fill, h } from "./dom.js";
import { Graph } from "./graph.js";
import { page } from "./pages.js";
import { probeForm } from "./parameters.js";
import { card, choice, empty, field, heading, link, notice, pill, problemList, sampleTable } from "./widgets.js";

async function flowList(view) {
  return [
    heading("Data flows"),
    catalogue(
      view,
      await get("/console/flows"),
      ["Name", "Type", "Folder", "State"],
      (entry) => [described(link(entry.name, "flows", entry.name), entry), entry.type, entry.folder, soundness(entry)],
      empty(
        "flow",
        "No data flows yet",
        "Put ADF's mapping data flows in the factory's dataflow folder, and preview each step here.",
        templateButton(),
      ),
    ),
  ];
}

async function flowPage(view) {
  const outline = await get("/console/flow", { name: view.subject });
  const { name, description, boxes, problems } = outline;
  const panel = card(
    null,
    empty("search", "Choose a step", "Its rows and columns show here. A preview writes nothing."),
  );
  const preview = (box, step = box.branches.length ? `${box.name}@${box.branches[0]}` : box.name) => {
    const branches = box.branches.map((branch) => [`${box.name}@${branch}`, branch]);
    const onchange = ({ target }) => preview(box, target.value);
    const probe = async (given) => {
      const sample = await post("/console/flow/preview", given, { name, step });
      return [sample.warnings.map((warning) => notice("halted", warning)), sampleTable(sample)];
    };
    fill(
      panel,
      h("h2", box.name),
      h(
        ".stack.padded",
        problemList(box.problems),
        h("pre.script", { tabindex: 0, "aria-label": "Script" }, box.properties),
        branches.length > 0 &&
          h(".fields", field("Branch", choice(branches, step, { onchange, "data-key": "branch" }))),
        !box.problems.length && probeForm("Preview data", outline.parameters, probe, view),
      ),
    );
  };
  view.title(name);
  return [
    heading(name, {
      trail: link("Data flows", "flows"),
      beside: problems.length > 0 && pill("Broken"),
      about: description,
      actions: editButton(outline),
    }),
    boxes.length > 0 && [new Graph(boxes, view.kept, preview, panel).element, panel],
    problemCard(problems),
  ];
}

page("flows", "Data flows", (view) => (view.subject ? flowPage(view) : flowList(view)), {
  group: "Factory",
  symbol: "flow",
  follows: true,
});
