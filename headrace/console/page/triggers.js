import { get, post, segment } from "./api.js";
import { catalogue, editButton, rowActions, soundness } from "./catalogue.js";
import { fill, h, whenChanged } from "./dom.js";
import { moment } from "./format.js";
import { confirmIfReal, host, page } from "./pages.js";
import { button, empty, heading, link, pageButton, pill } from "./widgets.js";

const WHY_NONE_LOCALLY =
  "This server reaches real services, so it begins with no trigger armed, and can't double production's runs.";
const WHY_NONE_DEPLOYED =
  "This app arms no trigger until you say so, as ADF may still be running them. Stop each in ADF and start it here, " +
  "or start them all with headrace deploy --start-triggers.";

function triggerRow(view, { name, file, properties, problems, awaitsStart, nextFirings }) {
  const isStarted = properties.runtimeState === "Started";
  const started = [properties.pipeline, ...(properties.pipelines ?? [])]
    .map((each) => each?.pipelineReference?.referenceName)
    .filter((each) => typeof each === "string");
  const toggle = async () => {
    if (!isStarted && !confirmIfReal(`Start ${name}?`)) return;
    await post(`/triggers/${segment(name)}/${isStarted ? "stop" : "start"}`);
    await view.redraw();
  };
  const [next, ...later] = nextFirings.map(moment);
  return [
    [link(name, "trigger-runs", null, { name }), h("small.note.whole", properties.type)],
    [
      pill(properties.runtimeState),
      problems.length > 0 && soundness({ name, problems: problems.map((message) => ({ message })) }),
      awaitsStart && h("small.note", "Defined as Started. It waits for you."),
      isStarted && problems.length > 0 && h("small.note", problems.at(-1)),
    ],
    h(
      ".links",
      started.map((pipeline) => link(pipeline, "pipelines", pipeline)),
    ),
    next
      ? h(
          isStarted ? "details.whole" : "details.whole.muted",
          h("summary", next),
          later.map((time) => h("small.note", time)),
        )
      : h("span.muted", /Events/.test(properties.type) ? "On an event" : "None"),
    rowActions(
      editButton({ file }),
      button(isStarted ? "Stop" : "Start", toggle, {
        symbol: isStarted ? "stop" : "play",
        "data-key": `toggle ${name}`,
        disabled: !isStarted && problems.length > 0,
      }),
    ),
  ];
}

async function triggerList(view) {
  const armsNone = !host.about.armsTriggers;
  const nothing = empty(
    "trigger",
    "No triggers yet",
    "A trigger starts pipelines on a schedule, for each window of time, or on an event.",
    pageButton("Schedule a copy", "wizard"),
  );
  const list = h(".stack");
  const draw = whenChanged((triggers) =>
    fill(
      list,
      catalogue(
        view,
        triggers,
        ["Name", "State", "Starts", "Next firings", ""],
        (trigger) => triggerRow(view, trigger),
        nothing,
      ),
    ),
  );
  await view.poll(async () => draw((await get("/triggers")).value), 5000);
  return [
    heading("Triggers", {
      about: armsNone && (host.about.sandbox ? WHY_NONE_LOCALLY : WHY_NONE_DEPLOYED),
    }),
    list,
  ];
}

page("triggers", "Triggers", triggerList, { group: "Factory", symbol: "trigger", follows: true });
