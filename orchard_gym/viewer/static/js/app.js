import { takeToken } from "./api.js";
import { fill, h } from "./dom.js";
import compare from "./pages/compare.js";
import episode from "./pages/episode.js";
import home from "./pages/home.js";
import optimisation from "./pages/optimisation.js";
import play from "./pages/play.js";
import run from "./pages/run.js";
import write from "./pages/write.js";
import { problem } from "./widgets.js";

const PAGES = new Map(Object.entries({ "": home, run, compare, episode, optimisation, play, write }));
const THEME = "orchard-theme";
const main = document.getElementById("page");
let leaving = new AbortController();

async function route() {
  takeToken();
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const [, name = "", query] = location.hash.match(/^#\/([^?]*)\??(.*)/s) ?? [];
  const parameters = Object.fromEntries(new URLSearchParams(query));
  const section = parameters.game ? "play" : ["play", "write"].includes(name) ? name : "runs";
  for (const each of document.querySelectorAll("[data-section]"))
    each.classList.toggle("current", each.dataset.section === section);
  main.setAttribute("aria-busy", "true");
  let content;
  try {
    if (!PAGES.has(name)) throw new Error("There is no such page.");
    content = await PAGES.get(name)(parameters, signal);
  } catch (error) {
    content = h("div.page", problem(error), h("a", { href: "#/" }, "Back to the runs"));
  }
  if (signal.aborted) return;
  fill(main, content).setAttribute("aria-busy", "false");
  main.scrollTo(0, 0);
  content.dispatchEvent(new Event("shown"));
}

function useTheme(theme) {
  const isDark = theme ? theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  const toggle = document.getElementById("theme");
  document.documentElement.style.colorScheme = theme ?? "";
  toggle.textContent = isDark ? "Light theme" : "Dark theme";
  toggle.onclick = () => {
    localStorage.setItem(THEME, isDark ? "light" : "dark");
    useTheme(localStorage.getItem(THEME));
  };
}

useTheme(localStorage.getItem(THEME));
matchMedia("(prefers-color-scheme: dark)").onchange = () => useTheme(localStorage.getItem(THEME));
addEventListener("hashchange", route);
route();
