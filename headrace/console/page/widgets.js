import { fill, h } from "./dom.js";
import { asText, counted } from "./format.js";
import { icon } from "./icons.js";
import { PAGES, address } from "./pages.js";

const STATUSES = {
  Succeeded: ["good", "check"],
  Delivered: ["good", "check"],
  Started: ["good", "play"],
  Ready: ["good", "check"],
  Failed: ["bad", "cross"],
  TimedOut: ["bad", "clock", "Timed out"],
  Interrupted: ["bad", "warning"],
  GivenUp: ["bad", "cross", "Given up"],
  Broken: ["bad", "warning", "Can't run"],
  InProgress: ["busy", "spin", "In progress"],
  Inprogress: ["busy", "spin", "In progress"],
  Queued: ["busy", "clock"],
  Pending: ["busy", "clock"],
  Cancelled: ["halted", "stop"],
};
const LONGEST_JSON = 100_000;

export function look(status) {
  const [tone, symbol, label = status] = STATUSES[status] ?? ["quiet", "dash"];
  return { tone, symbol, label };
}

export function pill(status) {
  const { tone, symbol, label } = look(status);
  return h(`span.pill.${tone}`, icon(symbol), label);
}

export function link(text, ...place) {
  const href = address(...place);
  return h("a", { href, "data-key": href }, text);
}

export function heading(title, { trail, beside, about, actions } = {}) {
  return h(
    "header.heading",
    h(
      ".titles",
      trail && h("nav.trail", { "aria-label": "Up" }, trail),
      h(".title", h("h1", { tabindex: -1 }, title), beside),
      about && h("p.about", about),
    ),
    h(".actions", actions),
  );
}

export function card(title, ...content) {
  return h("section.card", title && h("h2", title), content);
}

export function empty(symbol, title, advice, ...actions) {
  return h(".empty", icon(symbol), h("h2", title), h("p", advice), h(".actions", actions));
}

// A link that looks like a button, if this host has that page.
export function pageButton(label, ...place) {
  return PAGES.has(place[0]) && h("a.button", { href: address(...place) }, label);
}

export function notice(tone, ...content) {
  return h(
    `.notice.${tone}`,
    { role: tone === "bad" ? "alert" : "status" },
    icon(tone === "good" ? "check" : "warning"),
    h(".words", content),
  );
}

// A header that starts with # is of numbers. A column with nothing in it is left out.
export function table(headers, rows) {
  const isFilled = (content) => [content].flat().some((each) => each || each === 0);
  const used = [...headers.keys()].filter((index) => rows.some((row) => isFilled(row[index])));
  const cells = (tag, row) =>
    used.map((index) => h(headers[index].startsWith("#") ? `${tag}.number` : tag, row[index]));
  return h(
    ".scroller",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          cells(
            "th",
            headers.map((name) => name.replace(/^#/, "")),
          ),
        ),
      ),
      h(
        "tbody",
        rows.map((row) => h("tr", cells("td", row))),
      ),
    ),
  );
}

export function facts(pairs) {
  const known = pairs.filter((pair) => pair && (pair[1] || pair[1] === 0));
  return (
    known.length > 0 &&
    h(
      "dl.facts",
      known.map(([name, value]) => h("", h("dt", name), h("dd", value))),
    )
  );
}

export function valueFacts(values) {
  return facts(Object.entries(values).map(([name, value]) => [name, h("code.clipped", asText(value) || '""')]));
}

export function jsonBlock(title, value) {
  if (value == null) return null;
  const text = JSON.stringify(value, null, 2);
  const block = h("pre", { tabindex: 0, "aria-label": title }, text.slice(0, LONGEST_JSON));
  const rest =
    text.length > LONGEST_JSON &&
    button("Show all", () => {
      fill(block, text);
      rest.remove();
    });
  return h("details", { open: true }, h("summary", title), block, rest);
}

export function problemList(problems) {
  return problems.map(({ message, file, path }) =>
    notice(
      "bad",
      h("p", message),
      file && h("small", PAGES.has("edit") ? link(file, "edit", file) : file, path === "$" ? "" : `, at ${path}`),
    ),
  );
}

export function sampleTable({ columns, rows, more }) {
  if (!columns.length) return h("p.muted", "There is nothing here to show.");
  const cell = (value) => h("td", { title: value?.length > 60 && value }, value ?? h("i.muted", "null"));
  return [
    h(
      ".scroller.sample",
      { tabindex: 0, role: "region", "aria-label": "Rows" },
      h(
        "table",
        h(
          "thead",
          h(
            "tr",
            columns.map(({ name, type }) => h("th", name, h("small", type))),
          ),
        ),
        h(
          "tbody",
          rows.map((row) => h("tr", row.map(cell))),
        ),
      ),
    ),
    h("p.muted", `${more ? "The first " : ""}${counted(rows.length, "row")}`),
  ];
}

// While its action is under way, it takes no second press. An error goes to `errors`, or a toast.
export function button(label, action, { kind, symbol, errors, ...attributes } = {}) {
  // The second half of a double click may land on whatever has taken the first button's place.
  const onclick = (event) => event.detail > 1 || attempt(element, action, errors);
  const element = h(
    kind ? `button.button.${kind}` : "button.button",
    { type: "button", "data-key": label, ...attributes, onclick },
    symbol && icon(symbol),
    label,
  );
  return element;
}

export function form(submit, ...content) {
  const errors = h(".errors");
  const onsubmit = (event) => {
    event.preventDefault();
    attempt(element, submit, errors);
  };
  const element = h("form", { onsubmit }, content.slice(0, -1), errors, content.at(-1));
  return element;
}

export function submitButton(label, symbol) {
  return h("button.button.primary", { type: "submit" }, symbol && icon(symbol), label);
}

export function field(label, control, hint) {
  return h("label.field", h("span", label), control, hint && h("small", hint));
}

// An option is a value, or a value and its label.
export function choice(options, value, attributes = {}) {
  const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
  const known = pairs.some(([each]) => each === value) ? { value } : {};
  return h(
    "select",
    { ...attributes, ...known },
    pairs.map(([each, label]) => h("option", { value: each }, label)),
  );
}

export function dialog(title, content, { wide } = {}) {
  const element = h(
    wide ? "dialog.wide" : "dialog",
    { "aria-label": title, onclose: () => element.remove() },
    h(
      "header",
      h("h2", title),
      h("button.bare", { "aria-label": "Close", onclick: () => element.close() }, icon("cross")),
    ),
    content,
  );
  document.body.append(element);
  element.showModal();
  element.querySelector("input, textarea, select, [type=submit]")?.focus();
  return element;
}

export function toast(message, tone = "good") {
  const element = notice(tone, message);
  document.querySelector(".toasts").append(element);
  setTimeout(() => element.remove(), tone === "bad" ? 12_000 : 4000);
}

async function attempt(element, action, errors) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  errors?.replaceChildren();
  try {
    await action();
  } catch (error) {
    if (errors) fill(errors, notice("bad", error.message));
    else toast(error.message, "bad");
  } finally {
    element.ariaBusy = null;
  }
}
