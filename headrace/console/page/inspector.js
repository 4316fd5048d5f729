// One activity of a run: its error, figures, input and output, and a loop's iterations.

import { get } from "./api.js";
import { usesOf } from "./catalogue.js";
import { fill, h, whenChanged } from "./dom.js";
import { bytes, duration, moment } from "./format.js";
import { IterationPicker } from "./iterations.js";
import { button, empty, facts, jsonBlock, link, notice, pill, table } from "./widgets.js";

export class Inspector {
  constructor(base, { rerunFrom, chooseIteration }) {
    Object.assign(this, { base, rerunFrom, chooseIteration });
    this.body = h(".stack.padded");
    this.element = h("aside.card.inspector", { "aria-label": "Activity" });
    this.redraw = whenChanged(() => this.draw());
  }

  // `attempts` are those of the activity `name`, and `index` is its chosen iteration if it is a loop.
  show(name, attempts, { isOver, index, box }) {
    const first = attempts[0]?.record;
    if (first?.activityRunId !== this.firstId) {
      const picker = first && new IterationPicker(this.base, first, (chosen) => this.chooseIteration(name, chosen));
      Object.assign(this, { firstId: first?.activityRunId, attempt: null, details: h(".stack"), picker });
    }
    Object.assign(this, { name, attempts, isOver, box });
    this.redraw([name, attempts, isOver]);
    if (attempts.at(-1)?.iterations) this.picker.show(index, attempts.at(-1).iterations);
  }

  draw() {
    if (!this.name)
      return fill(this.element, empty("search", "Choose an activity", "Its input, output and error show here."));
    if (!this.attempts.length)
      return fill(this.element, h("h2", h("span.one-line", this.name)), h("p.muted.padded", "It hasn't run."));
    const { record, counters, steps, warnings, child, iterations } = this.attempts[this.attempt] ?? this.attempts.at(-1);
    const isRunning = record.status === "InProgress";
    fill(
      this.body,
      this.attempts.length > 1 && this.attemptButtons(record),
      record.error && notice("bad", h("p", record.error.message), h("small", record.error.errorCode)),
      warnings.map((warning) => notice("halted", warning)),
      isRunning &&
        counters.dataToRead > 0 &&
        h("progress", { max: counters.dataToRead, value: counters.dataRead ?? 0, "aria-label": "Data read" }),
      facts([
        ["Type", record.activityType],
        ["Started", moment(record.activityRunStart)],
        ["Took", duration(record.durationInMs)],
        ["Iteration", record.iteration.map((index) => index + 1).join(" › ")],
        ...figuresOf(counters),
        usesOf(this.box ?? {}),
        ["Child run", child && link(child.slice(0, 8), "runs", child)],
      ]),
      steps.length > 0 &&
        h(
          ".card",
          table(
            ["Source or sink", "#Rows read", "#Rows written"],
            steps.map(({ name, rowsRead, rowsWritten }) => [
              name,
              rowsRead?.toLocaleString(),
              rowsWritten?.toLocaleString(),
            ]),
          ),
        ),
      facts([["Wrote to", record.delivered.length > 0 && record.delivered.map((place) => h("code.place", place))]]),
      iterations > 0 && this.picker.element,
      this.details,
      this.isOver &&
        h(
          ".actions",
          button("Rerun from this activity", () => this.rerunFrom(record), { symbol: "play" }),
        ),
    );
    fill(this.element, h("h2", h("span.one-line", record.activityName), pill(record.status)), this.body);
    this.loadDetails(record);
  }

  attemptButtons(shown) {
    return h(
      ".actions",
      this.attempts.map(({ record }, index) =>
        button(
          `Attempt ${index + 1}`,
          () => {
            this.attempt = index;
            this.draw();
          },
          { kind: "small", "aria-pressed": String(record === shown) },
        ),
      ),
    );
  }

  async loadDetails({ activityRunId, scope, status }) {
    const [details, wanted] = [this.details, `${activityRunId} ${status}`];
    if (details.dataset.of === wanted) return;
    details.dataset.of = wanted;
    const found = await get(`${this.base}/activities/${activityRunId}`, { scope }).catch((error) => ({
      fault: error.message,
    }));
    if (details.dataset.of === wanted)
      fill(
        details,
        found.fault && notice("bad", found.fault),
        jsonBlock("Output", found.output),
        jsonBlock("Input", found.input),
      );
  }
}

function figuresOf(counters) {
  const figure = (label, key, spell = (count) => count.toLocaleString()) =>
    key in counters && [label, spell(counters[key])];
  return [
    figure("Rows read", "rowsRead"),
    figure("Rows written", "rowsCopied"),
    figure("Rows skipped", "rowsSkipped"),
    figure("Empty rows skipped", "emptyRowsSkipped"),
    figure("Files read", "filesRead"),
    figure("Files written", "filesWritten"),
    figure("Files skipped", "filesSkipped"),
    figure("Data read", "dataRead", bytes),
    figure("Data written", "dataWritten", bytes),
    figure("Throughput", "throughput", (kilobytes) => `${bytes(kilobytes * 1000)}/s`),
  ];
}
