import { received } from "./dom.js";

const TOKEN = "orchard-token";

class Refusal extends Error {
  constructor({ error, env }, status) {
    super(error);
    Object.assign(this, { env, status });
  }
}

// Storage is kept apart by port, where a cookie would go to every server on this machine.
export function takeToken() {
  const given = location.hash.match(/^#token=([\w-]+)/);
  if (!given) return;
  localStorage.setItem(TOKEN, given[1]);
  history.replaceState(null, "", "#/");
}

async function post(route, request) {
  const headers = { Authorization: `Bearer ${localStorage.getItem(TOKEN)}`, "Content-Type": "application/json" };
  const response = await fetch(`/api/${route}`, { method: "POST", headers, body: JSON.stringify(request) }).catch(
    () => null,
  );
  document.getElementById("connection").hidden = Boolean(response);
  if (!response) throw new Refusal({ error: "The viewer does not answer. Is orchard-gym view still running?" }, 0);
  if (!response.ok) throw new Refusal(await read(response), response.status);
  return response;
}

async function read(response) {
  const pending = [await response.json()];
  const answer = pending[0];
  while (pending.length) {
    const value = pending.pop();
    if (value === null || typeof value !== "object") continue;
    received.add(value);
    for (const item of Object.values(value)) pending.push(item);
  }
  return answer;
}

export const ask = async (route, request = {}) => read(await post(route, request));

export const image = async (at, name) => URL.createObjectURL(await (await post("image", { at, name })).blob());

// Of calls that overlap, only the latest is answered.
export function latestOnly() {
  let latest = 0;
  return async (...request) => {
    const own = ++latest;
    const answer = ask(...request);
    await answer.catch(() => {});
    return own === latest ? answer : new Promise(() => {});
  };
}

// Calls `look` every two seconds while the page shows, and at once again if it returns true.
export async function follow(signal, look, isUrgent = false) {
  while (true) {
    await new Promise((resolve) => setTimeout(resolve, isUrgent ? 30 : 2000));
    if (signal.aborted) return;
    isUrgent = !document.hidden && (await look().catch(() => false)) === true;
  }
}
