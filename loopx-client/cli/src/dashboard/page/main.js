// @ts-check
// Reads what the address asks for, and draws it.

/** @import { GoalSummary } from "loopx" */
/** @import { Problem } from "./lib/api.js" */
/** @import { Child } from "./lib/dom.js" */
/** @import { Route } from "./lib/route.js" */

import { asProblem, read, redeem } from "./lib/api.js";
import { byId, h, patch } from "./lib/dom.js";
import { keepFresh } from "./lib/live.js";
import { amended, here, link, withoutCard } from "./lib/route.js";
import { watchingButtons } from "./lib/steady.js";
import { empty } from "./parts/basics.js";
import { loadCard } from "./views/card.js";
import { outageNotice, sidebar, title, unavailable } from "./views/frame.js";
import { loadGoal } from "./views/goal.js";
import { loadGoals } from "./views/goals.js";
import { loadHome } from "./views/home.js";

/** A view is loaded first and drawn after, so that all parts of the page change at once. */
/** @typedef {(goals: GoalSummary[]) => Child} View */

const cardDialog = /** @type {HTMLDialogElement} */ (byId("card"));

/** What was read last. It stays on the page through an outage. @type {{ path: string[], goals: GoalSummary[], at: number } | undefined} */
let shown;
let latestRead = 0;

/** @param {Route} route @returns {Promise<View>} */
async function load({ path: [section, goal, tab] }) {
  if (section !== "goals") return loadHome();
  if (!goal) return loadGoals();
  return loadGoal(goal, tab).catch((error) => {
    if (asProblem(error).code !== "not_found") throw error;
    return () => empty(`Not found: ${error.message}`, h("a", { href: link(["goals"]) }, "See all goals"));
  });
}

/** False if it could not read. */
async function refresh() {
  const [route, thisRead] = [here(), ++latestRead];
  const [goal, card] = [route.query.get("of") ?? route.path[1], route.query.get("card")];
  try {
    const parts = await Promise.all([read("listGoals", {}), load(route), goal && card && loadCard(goal, card)]);
    if (thisRead === latestRead) draw(route, parts[0].items, parts[1], parts[2]);
    return true;
  } catch (error) {
    const problem = asProblem(error);
    if (thisRead === latestRead) drawOutage(route, problem);
    return false;
  }
}

/** The part of a view that a link leads to. It takes the focus when it appears. @returns {HTMLElement | null} */
const destination = () => document.querySelector("[data-destination]");

/** @param {Route} route @param {GoalSummary[]} goals @param {View} view @param {Child} card */
function draw({ path }, goals, view, card) {
  const before = shown?.path;
  const page = path.slice(0, 2).join("/");
  const drawMain = () => patch(byId("main"), h("div.page", { key: page }, view(goals)));
  const wasAt = destination();
  shown = { path, goals, at: Date.now() };
  drawFrame(path, undefined);
  if (before?.join() === path.join()) watchingButtons(drawMain);
  else drawMain();

  if (before && before.slice(0, 2).join("/") !== page) {
    byId("main").focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  const isAt = destination();
  // One that sticks is in sight already.
  if (isAt && isAt !== wasAt) isAt.focus({ preventScroll: getComputedStyle(isAt).position === "sticky" });
  patch(cardDialog, card);
  if (card && !cardDialog.open) cardDialog.showModal();
  if (!card) cardDialog.close();
}

/** @param {Route} route @param {Problem} problem */
function drawOutage({ path }, problem) {
  // Another view must not stand in for the one that was asked for.
  if (shown?.path.join() !== path.join()) {
    shown = undefined;
    cardDialog.close();
    patch(byId("main"), unavailable(problem));
  }
  drawFrame(path, problem);
}

/** @param {string[]} path @param {Problem | undefined} problem */
function drawFrame(path, problem) {
  document.title = title(path, shown?.goals ?? [], problem);
  document.body.toggleAttribute("data-stale", Boolean(shown && problem));
  patch(byId("sidebar"), sidebar(path, shown?.goals ?? [], problem));
  patch(byId("outage"), shown && problem && outageNotice(problem, shown.at));
}

async function useTicket() {
  const ticket = here().query.get("ticket");
  if (!ticket) return;
  history.replaceState(null, "", amended({ ticket: null }));
  // If the link is used up, this browser may have the token already. The first read will tell.
  await redeem(ticket).catch(asProblem);
}

addEventListener("hashchange", () => useTicket().then(refresh));
addEventListener("written", refresh);
byId("skip").onclick = () => byId("main").focus();
cardDialog.onclose = () => here().query.has("card") && location.replace(withoutCard());
cardDialog.onclick = (click) => click.target === cardDialog && click.detail === 1 && cardDialog.close();

await useTicket();
keepFresh(refresh);
