// One run: its graph, its timeline, and the activity that is chosen in either.

import { get, post, segment } from "./api.js";
import { bringUp, fill, h, whenChanged } from "./dom.js";
import { counted, duration, moment } from "./format.js";
import { Graph } from "./graph.js";
import { Inspector } from "./inspector.js";
import { address } from "./pages.js";
import { askToRun, startRun } from "./parameters.js";
import { Timeline } from "./timeline.js";
import { button, card, facts, heading, link, look, notice, pill, table, valueFacts } from "./widgets.js";

const UNFINISHED = ["Queued", "InProgress"];

export async function runPage(view) {
  const base = `/console/runs/${segment(view.subject)}`;
  const chosen = new Map();
  const [top, extras] = [h(".stack"), h(".stack")];
  let [state, outline] = await Promise.all([post(`${base}/progress`), get(`${base}/outline`)]);
  let [selected, asked, blamed] = [null, 0, false];

  const rerun = (from) => rerunFrom(state.run, outline, from);
  const rerunAt = ({ activityName, iteration }) =>
    rerun({ startActivityName: activityName, startIteration: iteration.join(",") });
  const inspector = new Inspector(base, { rerunFrom: rerunAt, chooseIteration });
  const graph =
    outline.boxes.length > 0 && new Graph(outline.boxes, view.kept, ({ name }) => choose(name), inspector.element);
  const pick = (name) => (graph ? graph.select(name) : choose(name));
  const chart = new Timeline((name) => {
    pick(name);
    bringUp(inspector.element);
  });
  const wasRunning = UNFINISHED.includes(state.run.status);
  const drawTop = whenChanged((run) => fill(top, summary(run, rerun, wasRunning)));
  const drawExtras = whenChanged(([run, alerts]) => fill(extras, valuesOf(run), alertsOf(alerts)));

  function choose(name) {
    selected = name;
    draw();
  }

  function draw() {
    const { run, glances } = state;
    const isOver = !UNFINISHED.includes(run.status);
    drawTop(run);
    drawExtras([run, state.alerts]);
    chart.show(state, selected);
    if (graph) graph.show(new Map(glances.map((glance) => [glance.record.activityName, stateOf(glance, chosen)])));
    const box = graph ? graph.places.get(selected)?.box : null;
    const attempts = glances.filter(({ record }) => record.activityName === selected);
    inspector.show(selected, attempts, {
      isOver,
      index: attempts.length && shownIteration(attempts.at(-1), chosen),
      box,
    });
  }

  function chooseIteration(loop, index) {
    chosen.set(loop, index);
    return load();
  }

  async function load() {
    const mine = ++asked;
    const found = await post(`${base}/progress`, Object.fromEntries(chosen));
    if (mine !== asked) return;
    state = found;
    draw();
  }

  // Goes to where it first went wrong, through the first failed iteration of each loop on the way.
  async function blame(container = null) {
    const last = new Map(state.glances.map((glance) => [glance.record.activityName, glance]));
    const failed = [...last.values()].filter(
      ({ record }) => record.container === container && look(record.status).tone === "bad",
    );
    const culprit =
      failed.find(({ record }) => state.run.message.includes(`target ${record.activityName} failed`)) ?? failed[0];
    if (selected) return; // The user has chosen meanwhile.
    if (!culprit) return container && pick(container);
    const { scope, activityName: loop } = culprit.record;
    const [first] = culprit.iterations ? await get(`${base}/iterations`, { scope, loop, failed: true, most: 1 }) : [];
    if (first && !selected) await chooseIteration(loop, first.index);
    return blame(loop);
  }

  view.title(state.run.pipelineName);
  draw();
  view.poll(async () => {
    if (UNFINISHED.includes(state.run.status) || state.alerts.some(({ status }) => status === "Pending")) await load();
    if (state.run.status === "Failed" && !selected && !blamed) {
      blamed = true;
      await blame();
    }
  }, 700);
  return [
    top,
    graph && graph.element,
    h(".columns", h(".stack", card("Timeline", chart.element), extras), inspector.element),
  ];
}

function shownIteration({ record, iterations }, chosen) {
  return Math.min(chosen.get(record.activityName) ?? 0, iterations - 1);
}

function stateOf(glance, chosen) {
  const { record, counters, iterations } = glance;
  const position = iterations && `#${shownIteration(glance, chosen) + 1} of ${iterations.toLocaleString()}`;
  const rows = counters.rowsCopied === undefined ? "" : counted(counters.rowsCopied, "row");
  return {
    status: record.status,
    note: position || rows || (record.status === "Skipped" ? "" : duration(record.durationInMs)),
  };
}

function summary(run, rerun, wasRunning) {
  const by = run.invokedBy;
  const isOver = !UNFINISHED.includes(run.status);
  const cancel = () => post(`/pipelineruns/${run.runId}/cancel`, undefined, { isRecursive: true });
  const actions = [
    isOver && button("Rerun", () => rerun({}), { symbol: "loop" }),
    isOver &&
      run.status !== "Succeeded" &&
      button("Rerun from failure", () => rerun({ startFromFailure: true }), { kind: "primary", symbol: "play" }),
    // It keeps its place once the run is over, so that a late click can't land on Rerun.
    wasRunning && button("Cancel", cancel, { symbol: "stop", disabled: isOver }),
  ];
  return [
    heading(run.pipelineName, {
      trail: link("Pipeline runs", "runs"),
      beside: pill(run.interrupted ? "Interrupted" : run.status),
      actions: [h("a.button", { href: address("pipelines", run.pipelineName) }, "Pipeline"), actions],
    }),
    facts([
      ["Started", moment(run.runStart)],
      ["Took", duration(run.durationInMs)],
      ["Started by", by.pipelineRunId ? link(`${by.pipelineName} › ${by.name}`, "runs", by.pipelineRunId) : by.name],
      ["Ran", whereItRan(run)],
      ["Real services", run.touched?.real.join(", ")],
      ["Stand-ins", run.touched?.standIns.join(", ")],
      ["Mocks", run.touched?.mocks.join(", ")],
      ["Only as far as", run.until],
      ["Rerun of", run.runGroupId !== run.runId && link(run.runGroupId.slice(0, 8), "runs", run.runGroupId)],
      ["Run id", h("code", run.runId)],
    ]),
    run.message && h(".verdict", notice("bad", run.message)),
  ];
}

function whereItRan({ sandboxed, touched }) {
  if (!sandboxed) return "Live";
  if (!touched) return "Not live. What it touched wasn't recorded.";
  return touched.real.length ? "Beyond the sandbox" : "In the sandbox";
}

function rerunFrom(run, outline, from) {
  // The log doesn't keep a secret, so it must be typed again.
  const withheld = outline.parameters.filter(({ name }) => run.withheldParameters.includes(name));
  return askToRun(
    `Rerun ${run.pipelineName}`,
    withheld.map((each) => ({
      ...each,
      type: each.type === "string" ? "securestring" : each.type,
      default: null,
      required: true,
    })),
    (given) => startRun(run.pipelineName, given, { referencePipelineRunId: run.runId, isRecovery: true, ...from }),
  );
}

function valuesOf({ parameters, variables, pipelineReturnValue }) {
  const kinds = Object.entries({ Parameters: parameters, Variables: variables, "Return value": pipelineReturnValue });
  return kinds
    .filter(([, values]) => Object.keys(values).length)
    .map(([title, values]) => card(title, h(".padded", valueFacts(values))));
}

function alertsOf(alerts) {
  return (
    alerts.length > 0 &&
    card(
      "Alerts",
      table(
        ["Alert", "On", "Status", "#Attempts", "Error"],
        alerts.map((each) => [each.alert, each.event, pill(each.status), each.attempts, each.error]),
      ),
    )
  );
}
