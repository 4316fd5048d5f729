import { call, get } from "./api.js";
import { fill, h, whenChanged } from "./dom.js";
import { counted } from "./format.js";
import { page } from "./pages.js";
import { button, form, heading, notice, problemList, submitButton } from "./widgets.js";

// By file, so that leaving the page loses nothing.
const drafts = new Map();

export function codeBox(label, value, submitKey) {
  const numbers = h("pre.numbers", { "aria-hidden": "true" });
  const drawNumbers = whenChanged((lines) =>
    fill(numbers, Array.from({ length: lines }, (_, index) => index + 1).join("\n")),
  );
  const count = () => drawNumbers(box.value.split("\n").length);
  const onkeydown = (event) => {
    if (!(event.ctrlKey || event.metaKey) || event.key !== submitKey) return;
    event.preventDefault();
    box.form.requestSubmit();
  };
  const box = h("textarea", {
    value,
    "aria-label": label,
    spellcheck: "false",
    wrap: "off",
    onkeydown,
    oninput: count,
    onscroll: () => {
      numbers.scrollTop = box.scrollTop;
    },
  });
  count();
  return { box, element: h(".code", numbers, box) };
}

async function editorPage(view) {
  const file = view.subject;
  const opened = drafts.get(file) ?? (await get("/authoring/file", { file }));
  let { version } = opened;
  const { box, element } = codeBox(file, opened.text, "s");
  const [verdict, state] = [h(".stack"), h("span.muted", drafts.has(file) && "Not saved")];
  const keepDraft = () => {
    drafts.set(file, { text: box.value, version });
    fill(state, "Not saved");
  };
  const findProblems = () => get("/authoring/file/problems", { file });
  const save = async () => {
    const text = box.value;
    fill(verdict);
    const saved = await call("PUT", "/authoring/file", { query: { file }, body: { text, version } });
    version = saved.version;
    drafts.delete(file);
    fill(state);
    // A secret that was typed comes back as a mask.
    const masked = saved.text.replaceAll("\r\n", "\n");
    if (box.value !== text) keepDraft();
    else if (masked !== text) box.value = masked;
    const problems = await findProblems();
    const outcome = problems.length
      ? notice("halted", `Saved, with ${counted(problems.length, "problem")}.`)
      : notice("good", "Saved. No problems.");
    fill(verdict, outcome, problemList(problems));
  };
  const reload = () => {
    if (drafts.has(file) && !confirm("Discard your unsaved edits?")) return;
    drafts.delete(file);
    return view.redraw();
  };
  const goBack = (event) => {
    event.preventDefault();
    history.back();
  };
  box.addEventListener("input", keepDraft);
  element.classList.add("tall");
  view.title(file);
  fill(verdict, problemList(await findProblems()));
  return [
    heading(file, { trail: h("a", { href: "#", onclick: goBack }, "Back") }),
    form(save, element, h(".actions", submitButton("Save"), button("Reload from disk", reload), state)),
    verdict,
  ];
}

page("edit", "Edit", editorPage);

addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());
