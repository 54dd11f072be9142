// The frame around the pages: signing in, navigation, the theme and the state of the connection.

import { forgetToken, token } from "./api.js";
import { fill, h, patch } from "./dom.js";
import { fleetPage } from "./fleet.js";
import { clock } from "./format.js";
import { guardDecisions } from "./gesture.js";
import { inboxPage } from "./inbox.js";
import { followServer, onOverview, server } from "./live.js";
import { plansPage } from "./plans.js";
import { here } from "./route.js";
import { runPage } from "./run.js";
import { runsPage } from "./runs.js";
import { redeem, signInPage } from "./signin.js";
import { submitPage } from "./submit.js";
import { confirmed, empty, facts } from "./widgets.js";

const SECTIONS = [["Runs", "/", "r"], ["Plans", "/plans", "p"], ["Inbox", "/inbox", "i"], ["Executors", "/executors", "e"]];

const bar = h("header", { class: "bar" }), banner = h("div", { role: "status" }), main = h("main");
/** @type {AbortController | undefined} */
let session;
/** @type {{path: string, page: import("./route.js").Page, life: AbortController} | undefined} */
let shown;

/** @param {string} path @param {AbortSignal} signal @returns {import("./route.js").Page} */
function open(path, signal) {
  const run = path.match(/^\/runs\/([^/]+)$/)?.[1];
  if (run) return runPage(run.replace("%40", "@"), signal);
  const page = { "/": runsPage, "/new": submitPage, "/plans": plansPage, "/inbox": inboxPage, "/executors": fleetPage }[path];
  return page?.(signal) ?? { element: empty("There is no such page", "The runs are listed under Runs, above.") };
}

async function navigate() {
  const code = location.hash.match(/^#code=(\w+)$/)?.[1];
  if (code) {
    history.replaceState(null, "", "#/");
    const refusal = await redeem(code);
    if (refusal && !token()) return signOut(refusal);
  }
  if (!token()) return signOut("");
  if (!session) {
    session = new AbortController();
    followServer(session.signal);
    onOverview(session.signal, drawFrame);
  }
  const { path } = here();
  if (shown?.path === path) return shown.page.navigated?.();
  shown?.life.abort();
  const life = new AbortController();
  document.title = "Rostrum";
  document.querySelector(".toast")?.remove();
  document.querySelector("dialog")?.close(); // it asks about the page that is going
  shown = { path, life, page: open(path, life.signal) };
  fill(main, shown.page.element);
  drawFrame();
}

/** @param {string} why */
function signOut(why) {
  forgetToken();
  session?.abort();
  shown?.life.abort();
  session = shown = undefined;
  drawFrame();
  fill(main, signInPage(why, navigate));
}

function drawFrame() {
  const { path } = here(), { open_questions: asking, actor } = server.overview;
  patch(bar,
    h("a", { class: "brand", href: "#/", "aria-label": "Rostrum" }, h("img", { src: "web/icon.svg", alt: "" }), h("span", {}, "Rostrum")),
    h("nav", { "aria-label": "Sections" }, session && SECTIONS.map(([name, to]) =>
      h("a", { href: "#" + to, "aria-current": (path === to || (to === "/" && path.startsWith("/runs/"))) && "page" },
        name, to === "/inbox" && asking > 0 && h("b", { class: "count" }, asking)))),
    session && h("span", { class: "pulse", "data-status": server.lost ? "failed" : "succeeded" }, server.lost ? "Offline" : "Live"),
    h("button", { class: "quiet wide", "data-key": "keys", onclick: showKeys }, "Keys"),
    h("button", { class: "quiet theme", "data-key": "theme", "aria-label": "Switch between light and dark", onclick: switchTheme }),
    session && h("button", { class: "quiet", "data-key": "out", title: `Signed in as ${actor}`, onclick: () => signOut("") }, "Sign out"));
  patch(banner, session && server.lost && h("p", { class: "offline" },
    `Disconnected. This is how things stood at ${clock(new Date(server.heard).toISOString())}. Trying again…`));
}

function switchTheme() {
  const root = document.documentElement, system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (root.dataset.theme || system) === "dark" ? "light" : "dark";
  localStorage.setItem("rostrum.theme", root.dataset.theme = next === system ? "" : next);
  dispatchEvent(new Event("themed"));
}

function showKeys() {
  confirmed("Keys", "", facts([
    ["r, p, i, e", "Runs, plans, inbox, executors"], ["n", "New run"], ["/", "Search"], ["1 to 5", "A run's views"],
    ["Arrows, j, k", "Move between steps"], ["→ ←", "Unfold and fold a fan-out"], ["+ − 0", "Zoom the graph, and fit it"], ["Esc", "Close the step, the plan or the budget"],
  ]));
}

addEventListener("keydown", (event) => {
  const typing = event.target instanceof Element && event.target.closest("input, textarea, select, dialog");
  if (!session || typing || event.ctrlKey || event.metaKey || event.altKey) return;
  const to = event.key === "n" ? "/new" : SECTIONS.find(([, , key]) => key === event.key)?.[1];
  if (to) location.hash = to;
  else if (event.key === "?") showKeys();
  else if (event.key === "/") /** @type {HTMLElement | null} */ (main.querySelector("[type=search]"))?.focus();
  else return void main.firstElementChild?.dispatchEvent(new CustomEvent("shortcut", { detail: event.key }));
  event.preventDefault();
});
addEventListener("signedout", () => session && signOut("Your session has ended."));
document.documentElement.dataset.theme = localStorage.getItem("rostrum.theme") ?? "";
fill(document.body, bar, banner, main);
guardDecisions();
if ("rawJSON" in JSON) {
  addEventListener("hashchange", navigate);
  navigate();
} else fill(main, empty("This browser is too old", "It would change the numbers in your values. Use a current one."));
