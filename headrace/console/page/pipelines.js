import { get, post } from "./api.js";
import {
  catalogue,
  described,
  editButton,
  problemCard,
  rowActions,
  soundness,
  templateButton,
  usesOf,
} from "./catalogue.js";
import { fill, h, whenChanged } from "./dom.js";
import { asText } from "./format.js";
import { Graph } from "./graph.js";
import { page } from "./pages.js";
import { askToRun, startRun } from "./parameters.js";
import { equalTo, runsTable } from "./runs.js";
import {
  button,
  card,
  empty,
  facts,
  heading,
  jsonBlock,
  link,
  notice,
  pageButton,
  pill,
  problemList,
  table,
} from "./widgets.js";

const RECENT_RUNS = 8;

function runButton({ name, parameters, problems }, kind) {
  return button("Run", () => askToRun(`Run ${name}`, parameters, (given) => startRun(name, given)), {
    kind,
    symbol: "play",
    disabled: problems.length > 0,
    "data-key": `run ${name}`,
  });
}

async function pipelineList(view) {
  return [
    heading("Pipelines", { actions: [pageButton("From a template", "templates"), pageButton("Copy data", "wizard")] }),
    catalogue(
      view,
      await get("/console/pipelines"),
      ["Name", "Folder", "State", ""],
      (entry) => [
        described(link(entry.name, "pipelines", entry.name), entry),
        entry.folder,
        soundness(entry),
        rowActions(runButton(entry)),
      ],
      empty(
        "pipeline",
        "No pipelines yet",
        "Put ADF's JSON files in the factory's pipeline folder, and they show here.",
        pageButton("Copy data", "wizard"),
        templateButton(),
      ),
    ),
  ];
}

async function pipelinePage(view) {
  const outline = await get("/console/pipeline", { name: view.subject });
  const { name, description, parameters, boxes, problems, needs } = outline;
  const side = h(
    "aside.card.inspector",
    { "aria-label": "Activity" },
    empty("search", "Choose an activity", "See its settings, or run the pipeline only as far as it."),
  );
  const recent = h("");
  const drawRecent = whenChanged((runs) =>
    fill(recent, runs.length ? runsTable(runs, { brief: true }) : h("p.muted.padded", "It hasn't been run.")),
  );
  view.title(name);
  view.poll(
    async () =>
      drawRecent(
        (await post("/queryPipelineRuns", { filters: equalTo("PipelineName", name) }, { top: RECENT_RUNS })).value,
      ),
    5000,
  );
  return [
    heading(name, {
      trail: link("Pipelines", "pipelines"),
      beside: problems.length > 0 && pill("Broken"),
      about: description,
      actions: [editButton(outline), runButton(outline, "primary")],
    }),
    needs.map((need) => notice("halted", need)),
    boxes.length
      ? new Graph(boxes, view.kept, (box) => fill(side, activityPanel(outline, box)), side).element
      : !problems.length && card(null, empty("pipeline", "No activities", "This pipeline does nothing yet.")),
    h(
      ".columns",
      h(
        ".stack",
        problemCard(problems),
        parameters.length > 0 &&
          card(
            "Parameters",
            table(
              ["Name", "Type", "Default"],
              parameters.map((each) => [
                each.name,
                each.type,
                each.required ? h("span.muted", "None") : h("code.clipped", asText(each.default)),
              ]),
            ),
          ),
        card("Recent runs", recent),
      ),
      boxes.length > 0 && side,
    ),
  ];
}

function activityPanel({ name, parameters }, box) {
  const debug = () =>
    askToRun(`Run ${name} as far as ${box.name}`, parameters, (given) => startRun(name, given, { until: box.name }));
  return [
    h("h2", h("span.one-line", box.name)),
    h(
      ".stack.padded",
      problemList(box.problems),
      facts([
        ["Type", box.type],
        [
          "After",
          Object.entries(box.after)
            .map(([earlier, conditions]) => `${earlier} (${conditions.join(" or ")})`)
            .join(", "),
        ],
        usesOf(box),
      ]),
      h(".actions", button("Debug up to here", debug, { symbol: "play" })),
      jsonBlock("Settings", box.properties),
    ),
  ];
}

page("pipelines", "Pipelines", (view) => (view.subject ? pipelinePage(view) : pipelineList(view)), {
  group: "Factory",
  symbol: "pipeline",
  follows: true,
});
