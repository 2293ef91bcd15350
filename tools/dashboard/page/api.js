// Requests to the service. Addresses are relative, so that the page also works below a proxy's prefix.

export class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {string} token */
export function keepToken(token) {
  sessionStorage.setItem("token", token);
}

export function forgetToken() {
  sessionStorage.removeItem("token");
}

export function hasToken() {
  return sessionStorage.getItem("token") !== null;
}

/**
 * Throws a Refusal for an error's answer, and something else if none comes in time.
 * @param {string} route @param {{method?: string, patienceMs?: number, json?: object}} [options]
 */
export async function ask(route, { method = "GET", patienceMs = 15000, json } = {}) {
  const answer = await fetch(`api/v1/${route}`, {
    method,
    headers: {
      ...(hasToken() && { Authorization: `Bearer ${sessionStorage.getItem("token")}` }),
      ...(json && { "Content-Type": "application/json" }),
    },
    body: json ? JSON.stringify(json) : null,
    signal: AbortSignal.timeout(patienceMs),
  }).catch(() => Promise.reject(new Error("the service does not answer")));
  if (answer.ok) return answer;
  const body = await answer.json().catch(() => ({}));
  throw new Refusal(answer.status, body.error ?? `status ${answer.status}`);
}

/** @param {string} route @param {{patienceMs?: number}} [options] */
export async function get(route, options) {
  return (await ask(route, options)).json();
}

/** @param {Blob} content @param {string} name */
export function save(content, name) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(content) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

/** A plain link could not carry the token. @param {string} route */
export async function download(route) {
  const answer = await ask(route, { patienceMs: 600000 }); // a volume can have gigabytes
  save(await answer.blob(), answer.headers.get("Content-Disposition")?.split("filename=")[1] ?? "");
}

/**
 * Waits that long, and for as long as the page is hidden.
 * @param {number} ms
 */
export async function rest(ms) {
  await new Promise((resolve) => setTimeout(resolve, ms));
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}
