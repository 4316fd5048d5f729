import { call, segment } from "./api.js";
import { fill, h } from "./dom.js";
import { asText } from "./format.js";
import { caution, go, showing } from "./pages.js";
import { choice, dialog, field, form, notice, submitButton } from "./widgets.js";

const EXAMPLES = { array: '["a", "b"]', object: '{"a": 1}', int: "42", float: "1.5" };

// `given` reads the values as text, since the server knows how to read each type. A default that stands is left out.
function parameterFields(parameters, entered = {}) {
  const controls = parameters.map((parameter) => {
    const control = controlFor(parameter);
    // Empty text is a value. An empty number, list or secret is none.
    const unchanged = parameter.required && parameter.type === "string" ? null : control.value;
    if (Object.hasOwn(entered, parameter.name)) control.value = entered[parameter.name];
    control.required = unchanged !== null && parameter.required;
    return { ...parameter, control, unchanged };
  });
  return {
    fields: controls.map((each) => field(each.name, each.control, hintFor(each))),
    given: () =>
      Object.fromEntries(
        controls
          .filter(({ control, unchanged }) => control.value !== unchanged)
          .map(({ name, control }) => [name, control.value]),
      ),
  };
}

// The same request, sent twice from one page, is one run.
export async function startRun(name, body, query) {
  const headers = { "x-ms-client-request-id": showing.id };
  go("runs", (await call("POST", `/pipelines/${segment(name)}/createRun`, { body, query, headers })).runId);
}

// Asks for the parameters, and for a second thought where the run may reach a real service.
export function askToRun(title, parameters, start) {
  const { fields, given } = parameterFields(parameters);
  if (!fields.length && !caution()) return start({});
  dialog(
    title,
    form(
      () => start(given()),
      caution() && notice("halted", caution()),
      fields,
      h(".actions", submitButton("Run", "play")),
    ),
  );
}

// A form whose result shows below it. With nothing to ask it is sent at once, but a real service is reached only
// when that is `asked` for. `kept.entered` holds its values for the next such form.
export function probeForm(label, parameters, probe, { kept = {}, asked = false } = {}) {
  const { fields, given } = parameterFields(parameters, kept.entered);
  const result = h(".result");
  const send = async () => {
    fill(result);
    fill(result, await probe((kept.entered = given())));
  };
  const element = form(send, fields.length > 0 && h(".fields.hinted", fields), h(".actions", submitButton(label)));
  const isReady = kept.entered || !parameters.some(({ required }) => required);
  if (isReady && (asked || !caution())) setTimeout(() => element.isConnected && element.requestSubmit());
  return [element, result];
}

function hintFor({ type, required, default: initial }) {
  if (!required) return initial == null ? `${type}, optional` : type;
  return type === "string" ? "string, which is empty if left blank" : `${type}, with no default`;
}

function controlFor({ type, default: initial }) {
  if (type === "bool")
    return choice([["", "Not given"], "true", "false"].slice(initial == null ? 0 : 1), String(initial));
  if (type.startsWith("secure")) return h("input", { type: "password", autocomplete: "off", placeholder: initial ?? "" });
  const value = initial == null ? "" : asText(initial);
  const isLong = type === "array" || type === "object" || value.includes("\n");
  return h(isLong ? "textarea" : "input", { value, placeholder: EXAMPLES[type], spellcheck: "false" });
}
