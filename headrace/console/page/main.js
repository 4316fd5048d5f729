// The frame around every page, and the going from one to the next.

import { get } from "./api.js";
import { fill, h, whenChanged } from "./dom.js";
import { ZONE } from "./format.js";
import { icon } from "./icons.js";
import { PAGES, address, currentPlace, host, showing } from "./pages.js";
import { outage, poll } from "./polling.js";
import { button, card, empty, field, form, notice, pageButton, submitButton } from "./widgets.js";
import "./runs.js";
import "./pipelines.js";
import "./flows.js";
import "./manage.js";
import "./triggers.js";

const GROUPS = ["Monitor", "Factory", "Create", "Sandbox"];
const content = h("main");
const menu = h("nav.menu", { "aria-label": "Pages" });
const banner = h(".banner");
const warning = h(".outage");
const IS_LOCAL = PAGES.has("edit");
let visit = new AbortController();
let shown = null;
const showHost = whenChanged(drawHost);

// A page is drawn again when the definitions change. What it puts in `view.kept` lasts until the user moves on.
async function showPage({ moved }) {
  visit.abort();
  const { signal } = (visit = new AbortController());
  const place = currentPlace();
  const found = PAGES.get(place.name);
  const title = (subject) => {
    document.title = `${subject} · ${host.about.factory} · Headrace`;
  };
  const kept = (!moved && shown?.kept) || {};
  const view = {
    ...place,
    kept,
    title,
    poll: (work, rest = 2000) => poll(work, rest, signal),
    redraw: async () => signal.aborted || showPage({ moved: false }),
  };
  content.ariaBusy = "true";
  const drawn = await drawPage(found, view).catch((error) =>
    error.code === "KeyNeeded" ? keyCard(error) : failureCard(error, view),
  );
  if (signal.aborted) return;
  fill(content, drawn).ariaBusy = null;
  showing.id = crypto.getRandomValues(new Uint32Array(4)).join("-");
  shown = { kept, edition: found?.follows ? view.edition : undefined };
  if (!moved) return;
  closeDialogs();
  scrollTo(0, 0);
  if (!content.contains(document.activeElement)) content.querySelector("h1")?.focus();
}

function failureCard(error, view) {
  const actions = [button("Try again", view.redraw), pageButton("Go to the runs", "runs")];
  return card(null, empty("warning", "This page can't be shown", error.message, ...actions));
}

function keyCard(error) {
  const key = h("input", { type: "password", required: true, autocomplete: "off", pattern: " *[!-~]+ *" });
  const signIn = () => {
    sessionStorage.functionKey = key.value.trim();
    location.reload();
  };
  const hint = "az functionapp keys list shows it. It is kept for this tab only.";
  return card(error.message, h(".padded", form(signIn, field("Function key", key, hint), submitButton("Sign in"))));
}

async function drawPage(found, view) {
  drawMenu(view.name);
  if (IS_LOCAL || !host.about.factory) await readHost();
  view.edition = host.about.edition;
  view.title(found?.title ?? "Not found");
  if (!found) throw new Error("There is no such page.");
  return found.draw(view);
}

function closeDialogs() {
  document.querySelectorAll("dialog").forEach((open) => open.close());
}

function drawMenu(current) {
  const listed = [...PAGES.values()].filter(({ group }) => group && (group !== "Sandbox" || host.about.live === false));
  const groups = Map.groupBy(listed, ({ group }) => group);
  fill(
    menu,
    GROUPS.filter((group) => groups.has(group)).map((group) => [
      h("h2", group),
      groups
        .get(group)
        .map(({ name, title, symbol }) =>
          h(
            "a",
            { href: address(name), "data-key": name, "aria-current": name === current && "page" },
            icon(symbol),
            title,
          ),
        ),
    ]),
  );
  // In a narrow window the menu is a strip that scrolls sideways.
  const link = menu.querySelector("[aria-current]");
  if (link) menu.parentElement.scrollLeft = link.offsetLeft - innerWidth / 3;
}

function drawHost({ factory, live, allowed, bound, sandbox, settingsFault }) {
  drawMenu(currentPlace().name);
  fill(warning, settingsFault && notice("bad", `Edits aren't taken in until this is mended. ${settingsFault}`));
  const opened = [...allowed, ...bound];
  const real = opened.length ? `, but ${opened.join(", ")} ${opened.length > 1 ? "are" : "is"} real` : "";
  banner.className = `banner ${live || real ? "live" : ""}`;
  fill(
    banner,
    h("b.one-line", factory),
    h("span.mode", live ? "Live" : "Sandbox"),
    h("span.one-line.muted", live ? "Runs read and write the real services." : `Data stays in ${sandbox}${real}.`),
    h("small.zone.whole.muted", `Times in ${ZONE}`),
  );
}

async function readHost() {
  host.about = await get("/console/about");
  showHost(host.about);
}

async function followHost() {
  if (content.ariaBusy) return;
  const identity = ({ factory, live, allowed, sandbox }) => JSON.stringify([factory, live, allowed, sandbox]);
  const before = identity(host.about);
  await readHost();
  // Another server has taken the port, so a form that is open may lack the warning that it now needs.
  if (identity(host.about) !== before) return showPage({ moved: true });
  const isStale = shown.edition !== undefined && shown.edition !== host.about.edition;
  if (isStale && !content.ariaBusy && !document.querySelector("dialog")) await showPage({ moved: false });
}

function switchTheme() {
  const isDark = (localStorage.theme ?? (matchMedia("(prefers-color-scheme: dark)").matches && "dark")) === "dark";
  document.documentElement.style.colorScheme = localStorage.theme = isDark ? "light" : "dark";
}

document.documentElement.style.colorScheme = localStorage.theme ?? "";
document.body.append(
  h("button.button.skip", { onclick: () => content.querySelector("h1")?.focus() }, "Skip to the page"),
  h(
    "aside.side",
    h("a.brand", { href: address("runs") }, h("span", icon("logo")), "Headrace"),
    menu,
    h("button.bare", { onclick: switchTheme }, icon("theme"), "Light or dark"),
  ),
  h(".sheet", banner, outage, warning, content),
  h(".toasts"),
);
addEventListener("hashchange", () => showPage({ moved: true }));
showPage({ moved: false });
poll(followHost, IS_LOCAL ? 1500 : 60_000);
