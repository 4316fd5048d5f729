// The lists of pipeline runs and trigger runs.

import { post, segment } from "./api.js";
import { fill, h, whenChanged } from "./dom.js";
import { duration, moment, period } from "./format.js";
import { confirmIfReal, go, host, page } from "./pages.js";
import { runPage } from "./run.js";
import { button, card, choice, empty, field, heading, link, look, pageButton, pill, table, toast } from "./widgets.js";

const PERIODS = [
  ["", "Any time"],
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
];

export function runsTable(runs, { brief } = {}) {
  return table(
    ["Pipeline", "Status", "Started", "#Took", "Started by", "Error"],
    runs.map((run) => [
      [link(run.pipelineName, "runs", run.runId), tagsOf(run)],
      pill(run.interrupted ? "Interrupted" : run.status),
      h("span.whole", moment(run.runStart)),
      duration(run.durationInMs),
      !brief && (run.invokedBy.pipelineName ?? run.invokedBy.name),
      !brief && run.message && h("span.one-line.muted", { title: run.message }, run.message),
    ]),
  );
}

export function equalTo(operand, value) {
  return value ? [{ operand, operator: "Equals", values: [value] }] : [];
}

function tagsOf(run) {
  const tags = [
    run.runGroupId !== run.runId && "rerun",
    run.until && "debug",
    !run.sandboxed && !host.about.live && "live",
    run.sandboxed && (run.touched?.real.length ? "real" : host.about.live && (run.touched ? "sandbox" : "not live")),
  ];
  return tags.filter(Boolean).map((tag) => h("span.tag", tag));
}

async function monitor(view, { path, owner, names, statuses, draw, nothing }) {
  const { name, status, hours } = view.query;
  const list = h("");
  const tokens = [null];
  const turn = (change) => {
    change();
    return load();
  };
  const show = whenChanged(({ value, continuationToken }) =>
    fill(
      list,
      value.length
        ? draw(value)
        : name || status || hours
          ? empty(
              "search",
              "Nothing matches",
              "Loosen the filters to see more.",
              pageButton("Clear the filters", view.name),
            )
          : nothing,
      (continuationToken || tokens.length > 1) &&
        h(
          ".actions.pager",
          h("span.muted", `Page ${tokens.length}`),
          button("Newer", () => turn(() => tokens.pop()), { disabled: tokens.length === 1 }),
          button("Older", () => turn(() => tokens.push(continuationToken)), { disabled: !continuationToken }),
        ),
    ),
  );
  async function load() {
    const continuationToken = tokens.at(-1);
    const found = await post(path, {
      filters: [...equalTo(`${owner}Name`, name), ...equalTo("Status", status)],
      lastUpdatedAfter: Number(hours) ? new Date(Date.now() - hours * 3_600_000) : null,
      continuationToken,
    });
    if (continuationToken === tokens.at(-1)) show(found);
  }
  const filter = (label, key, options) =>
    field(
      label,
      choice(options, view.query[key], {
        "data-key": key,
        onchange: ({ target }) => go(view.name, null, { ...view.query, [key]: target.value }),
      }),
    );
  await view.poll(load);
  return [
    h(
      ".fields",
      filter(owner, "name", [["", "All"], ...new Set([...names, name].filter(Boolean))]),
      filter("Status", "status", [["", "All"], ...statuses.map((each) => [each, look(each).label])]),
      filter("Updated", "hours", PERIODS),
    ),
    card(null, list),
  ];
}

page(
  "runs",
  "Pipeline runs",
  async (view) =>
    view.subject
      ? runPage(view)
      : [
          heading("Pipeline runs"),
          await monitor(view, {
            path: "/queryPipelineRuns",
            owner: "Pipeline",
            names: host.about.pipelines,
            statuses: ["Succeeded", "Failed", "InProgress", "Queued", "Cancelled"],
            draw: runsTable,
            nothing: empty(
              "runs",
              "No runs yet",
              "Runs show here as they start, whether from this console, the API, a trigger or the command line.",
              pageButton("Run a pipeline", "pipelines"),
              pageButton("Copy some data", "wizard"),
            ),
          }),
        ],
  { group: "Monitor", symbol: "runs" },
);

function triggerRunsTable(runs) {
  return table(
    ["Trigger", "Status", "Time", "For", "Pipeline runs", ""],
    runs.map((run) => [
      run.triggerName,
      [pill(run.status), run.message && h("small.note", run.message)],
      h("span.whole", moment(run.triggerRunTimestamp)),
      occasionOf(run.properties),
      h(
        ".links",
        Object.entries(run.triggeredPipelines).map(([name, id]) => link(name, "runs", id)),
      ),
      triggerRunAction(run),
    ]),
  );
}

function occasionOf(properties) {
  const known = Object.fromEntries(Object.entries(properties).map(([name, value]) => [name.toLowerCase(), value]));
  if (known.windowstarttime) return h("span.whole", period(known.windowstarttime, known.windowendtime));
  return known.subject ?? moment(known.scheduletime);
}

function triggerRunAction({ triggerName, triggerRunId, triggerType, status, properties }) {
  const isWindow = triggerType === "TumblingWindowTrigger";
  if (!isWindow && status !== "Failed") return null;
  if (properties.RerunAs) return h("span.muted.whole", "Was rerun");
  const subject = isWindow ? "window" : "firing";
  const [label, verb, done] =
    status === "Inprogress" ? ["Cancel", "cancel", "cancelled"] : ["Rerun", "rerun", "running again"];
  return button(
    label,
    async () => {
      if (!confirmIfReal(`${label} the ${subject}?`)) return;
      await post(`/triggers/${segment(triggerName)}/triggerRuns/${segment(triggerRunId)}/${verb}`);
      toast(`The ${subject} is ${done}.`);
    },
    { kind: "small", "data-key": triggerRunId },
  );
}

page(
  "trigger-runs",
  "Trigger runs",
  async (view) => [
    heading("Trigger runs"),
    await monitor(view, {
      path: "/queryTriggerRuns",
      owner: "Trigger",
      names: host.about.triggers,
      statuses: ["Succeeded", "Failed", "Inprogress"],
      draw: triggerRunsTable,
      nothing: empty(
        "trigger",
        "No trigger has fired",
        "Each schedule, window and event shows here once its trigger is started.",
        pageButton("See the triggers", "triggers"),
      ),
    }),
  ],
  { group: "Monitor", symbol: "clock" },
);
