// A deployed app that uses keys wants one with every call. It is kept for this tab, and never in the address.
const KEY_PAGE = "/console";
const keyInAddress = new URLSearchParams(location.search).get("code");
if (keyInAddress !== null) {
  sessionStorage.functionKey = keyInAddress;
  // That page loads again without a key. A redirect, unlike replaceState, also hides this visit from the history.
  location.replace(KEY_PAGE + location.hash);
}
const FUNCTION_KEY = sessionStorage.functionKey;
// A little longer than the server lets a query or a preview take.
const LONGEST_WAIT = 150_000;

export async function call(method, path, { query = {}, body, headers = {} } = {}) {
  const given = Object.entries(query).filter(([, value]) => value != null && value !== "");
  const isUpload = body instanceof Blob;
  const unanswered = () => {
    throw new Error("Headrace isn't answering. Is it still running?");
  };
  const response = await fetch(`/api${path}?${new URLSearchParams(given)}`, {
    method,
    signal: isUpload ? null : AbortSignal.timeout(LONGEST_WAIT),
    headers: FUNCTION_KEY ? { ...headers, "x-functions-key": FUNCTION_KEY } : headers,
    body: isUpload ? body : JSON.stringify(body),
  }).catch(unanswered);
  const text = await response.text().catch(unanswered);
  if (response.status === 401 && location.pathname.startsWith(KEY_PAGE)) {
    const message = FUNCTION_KEY ? "The app refused that function key." : "This app needs a function key.";
    throw Object.assign(new Error(message), { code: "KeyNeeded" });
  }
  if (response.headers.get("content-type") !== "application/json") {
    throw new Error(`The server answered ${response.status}. ${response.status < 500 ? "Sign in" : "Try"} again.`);
  }
  const answer = JSON.parse(text, keepingBigNumbers);
  if (response.ok) return answer;
  throw Object.assign(new Error(answer.error.message), { code: answer.error.code });
}

export const get = (path, query) => call("GET", path, { query });
export const post = (path, body, query) => call("POST", path, { body, query });
export const segment = encodeURIComponent;

// JavaScript would round a 64-bit id, and show a value that the run never had.
function keepingBigNumbers(_, value, context) {
  const isRounded = typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER;
  return isRounded && context?.source && JSON.rawJSON ? JSON.rawJSON(context.source) : value;
}
