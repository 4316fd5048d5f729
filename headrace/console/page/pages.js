// The pages that this host has, and the way from one to another.

export const PAGES = new Map();
export const host = { about: {} };
// Its `id` is new each time that a page is put up.
export const showing = { id: "" };

// What to say before anything that may reach a real service. In a closed sandbox, nothing.
export function caution() {
  const { live, allowed } = host.about;
  if (live) return "This is live: it reads and writes the real services.";
  return allowed.length > 0 && `This reaches beyond the sandbox, to ${allowed.join(", ")}.`;
}

export function confirmIfReal(question) {
  return !caution() || confirm(`${caution()} ${question}`);
}

// `draw` takes the view, and gives the page's content. A page with a `group` is in the menu.
export function page(name, title, draw, menu = {}) {
  PAGES.set(name, { name, title, draw, ...menu });
}

export function address(name, subject, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `#/${name}${subject == null ? "" : `/${encodeURIComponent(subject)}`}${given && `?${given}`}`;
}

export function go(...place) {
  location.hash = address(...place);
}

// A typed address may hold a bare %, at which decodeURIComponent throws.
function decodeLoosely(text) {
  return new URLSearchParams(`=${text.replace(/[+&]/g, encodeURIComponent)}`).get("");
}

export function currentPlace() {
  const [path, query = ""] = location.hash.slice(2).split("?");
  const [name, subject] = path.split("/");
  return {
    name: name || "runs",
    subject: subject && decodeLoosely(subject),
    query: Object.fromEntries(new URLSearchParams(query)),
  };
}
