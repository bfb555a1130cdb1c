// Keeps the view of the current address up to date.

import { AgentError } from "./agent.js";
import { capacityView } from "./capacity.js";
import { fillForms, listen } from "./controls.js";
import { html, patch, placeholder } from "./dom.js";
import { liveView } from "./live.js";
import { currentRoute } from "./route.js";
import { stormView } from "./storm.js";
import { stormsView } from "./storms.js";
import { clock, dotted } from "./words.js";

/** By the first part of the address. @type {Record<string, (route: Route, rest: string) => Promise<View>>} */
const VIEWS = {
  "": liveView,
  storms: (route, id) => (id ? stormView(id) : stormsView(route)),
  capacity: capacityView,
};

const USUAL_REFRESH_MS = 3000;
const LONGEST_PAUSE_MS = 10_000;
/** A refresh waits this many times as long as the last one took, so that open tabs never load an agent. */
const PAUSE_FACTOR = 10;
const TYPING_MS = 150;
/** The page stops calling itself live once an answer takes this long. */
const PATIENCE_MS = 2000;

const byId = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
const main = /** @type {HTMLElement} */ (document.querySelector("main"));

let timer = 0;
/** An answer is shown only if no later refresh has begun. */
let latest = 0;
/** The view on the screen. @type {{path: string, time: number} | undefined} */
let shown;
/** Where to scroll once the next view is shown. @type {number | undefined} */
let returnTo;
/** Every request would prompt for the token again, so none is made until the reader asks. */
let isLockedOut = false;

/** @type {(route: Route) => Promise<View>} */
async function viewOf(route) {
  const [page, rest] = route.path.split("/");
  if (Object.hasOwn(VIEWS, page)) return VIEWS[page](route, rest);
  const home = html("a", { href: "#/" }, "Go to the live buckets");
  return { title: "No such page", content: placeholder("No such page", home) };
}

async function refresh() {
  if (isLockedOut) return;
  const [turn, route, began] = [++latest, currentRoute(), performance.now()];
  clearTimeout(timer);
  timer = setTimeout(showSlowness, PATIENCE_MS);
  const result = await viewOf(route).catch((/** @type {Error} */ error) => error);
  if (turn !== latest) return;
  const usual = result instanceof Error ? showFailure(result, route) : show(result, route);
  const slowed = Math.min(LONGEST_PAUSE_MS, document.hidden ? Infinity : (performance.now() - began) * PAUSE_FACTOR);
  refreshIn(Math.max(usual ?? USUAL_REFRESH_MS, slowed));
}

/** @type {(ms: number) => void} */
function refreshIn(ms) {
  clearTimeout(timer);
  timer = setTimeout(refresh, ms);
}

/** Gives the time until the next refresh, if it is not the usual one. @type {(view: View, route: Route) => number | undefined} */
function show({ title, content, refreshMs }, route) {
  if (shown?.path !== route.path) {
    main.replaceChildren();
    returnTo ??= 0;
  }
  shown = { path: route.path, time: Date.now() / 1000 };
  document.title = dotted(title, "ratewatch");
  showPulse("live", "Live", false);

  // A field that is being typed in keeps its place on the screen, whatever comes and goes above it.
  const field = document.querySelector("form :focus");
  const top = field?.getBoundingClientRect().top;
  patch(main, content);
  fillForms();
  if (field?.isConnected && top !== undefined) scrollBy(0, field.getBoundingClientRect().top - top);
  if (returnTo !== undefined) scrollTo(0, returnTo);
  returnTo = undefined;
  return refreshMs;
}

/** Old figures stay, greyed out and dated. @type {(error: Error, route: Route) => undefined} */
function showFailure(error, route) {
  const status = error instanceof AgentError ? error.status : undefined;
  isLockedOut = status === 401;
  const remedy =
    (isLockedOut && html("button", { type: "button", "data-action": "reload" }, "Enter the token")) ||
    (status === 400 && html("a", { href: `#/${route.path.split("/")[0]}` }, "Start over")) ||
    "Trying again.";
  document.title = "Not updating · ratewatch";
  if (shown?.path === route.path) {
    showPulse("stale", "Not updating", [error.message, age(), " ", remedy]);
  } else {
    shown = undefined;
    showPulse("stale", "Not updating", false);
    const headline = status === 400 ? "This link is not valid" : "Nothing to show";
    patch(main, placeholder(headline, html("span", { role: "alert" }, error.message), " ", remedy));
  }
}

function showSlowness() {
  if (document.body.className !== "stale") showPulse("stale", "Waiting", ["The agent is slow to answer.", age()]);
}

const age = () => shown && ` These figures are from ${clock(shown.time)} UTC.`;

/** @type {(look: "live" | "stale", word: string, trouble: Child) => void} */
function showPulse(look, word, trouble) {
  document.body.className = look;
  byId("pulse").textContent = word;
  byId("failure").hidden = !trouble;
  patch(byId("failure"), trouble);
}

function navigate() {
  returnTo = history.state?.scrollY;
  const page = `#/${currentRoute().path.split("/")[0]}`;
  for (const link of document.querySelectorAll("header nav a")) {
    link.ariaCurrent = link.getAttribute("href") === page ? "page" : null;
  }
  refresh();
}

listen(() => {
  latest++;
  refreshIn(TYPING_MS);
});
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", navigate);
navigate();
