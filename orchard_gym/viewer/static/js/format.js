import { text } from "./dom.js";

export const percent = (rate) => (rate == null ? "–" : `${(rate * 100).toFixed(1)}%`);
export const count = (value) => (value == null ? "–" : value.toLocaleString("en"));
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
export const short = (value) =>
  Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format(value);
export const cost = (value) =>
  `$${Intl.NumberFormat("en", value < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 }).format(value)}`;
export const range = (ends) => (ends ? `${percent(ends[0])} to ${percent(ends[1])}` : "–");
export const oneLine = (value, most = 200) =>
  text(value)
    .slice(0, 4 * most)
    .replace(/\s+/g, " ")
    .trim()
    .slice(0, most);

export function seconds(value) {
  if (value === 0) return "0 s";
  if (value < 1) return `${short(value * 1000)} ms`;
  if (value < 120) return `${short(value)} s`;
  const [parts, large, small] = value < 7200 ? [Math.round(value), "min", "s"] : [Math.round(value / 60), "h", "min"];
  return `${count(Math.floor(parts / 60))} ${large}${parts % 60 ? ` ${parts % 60} ${small}` : ""}`;
}

export function clock(value) {
  const whole = Math.round(Math.abs(value));
  const two = (part) => String(part).padStart(2, "0");
  const minutes =
    whole < 3600 ? Math.floor(whole / 60) : `${Math.floor(whole / 3600)}:${two(Math.floor(whole / 60) % 60)}`;
  return `${value < 0 ? "−" : "+"}${minutes}:${two(whole % 60)}`;
}

export const SPENDING = {
  steps: { label: "Steps", format: short },
  cost: { label: "Cost", format: cost },
  tokens: { label: "Tokens", format: short },
  seconds: { label: "Time", format: seconds },
};

export const agentName = (agent) =>
  [agent?.name, agent?.model]
    .filter(Boolean)
    .map((part) => oneLine(part, 60))
    .join(" · ");
export const envName = (id) => text(id ?? "").replace(/^Orchard\/|-v\d+$/g, "");

// "Emails__send_email" is the function send_email of the app Emails.
export function splitTool(name) {
  const cut = name.indexOf("__");
  return cut < 1 ? { app: "", action: name } : { app: name.slice(0, cut), action: name.slice(cut + 2) };
}

export function gist(parameters) {
  const entries = Object.entries(parameters ?? {}).filter(([, value]) => value != null && value !== "");
  const telling = entries.filter(([name]) => !/_ids?$/.test(name));
  const words = ([name, value]) =>
    Array.isArray(value) ? value.map(text).join(", ") : typeof value === "string" ? value : `${name} ${text(value)}`;
  return oneLine((telling.some(([, value]) => typeof value !== "number") ? telling : entries).map(words).join(" · "));
}

export function link(page, parameters = {}) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return `#/${page}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

// Changes the address without a new page or a step in the history.
export const remember = (page, parameters) => history.replaceState(null, "", link(page, parameters));
