// @ts-check
// What the owner can do, and how they hear what came of it.

/** @import { GoalView } from "loopx" */
/** @import { Problem } from "../lib/api.js" */
/** @import { Attributes, Child } from "../lib/dom.js" */

import { asProblem, write } from "../lib/api.js";
import { byId, h, patch } from "../lib/dom.js";
import { isStray } from "../lib/steady.js";
import { withCode } from "./basics.js";

const TOAST_SHOWN = 6_000;
let toastTimer = 0;

/** @param {Child} message @param {"good" | "bad"} tone */
export function toast(message, tone) {
  patch(byId("toast"), h("p.notice", { "data-tone": tone }, message));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => patch(byId("toast"), null), TOAST_SHOWN);
}

/** @param {Problem} problem */
function explained({ kind, message, hint }) {
  if (kind === "refused") return [`Refused: ${message}. `, withCode(hint ?? "")];
  return `Not confirmed: ${message}. It is safe to try again, as it applies only once.`;
}

/**
 * @param {() => Promise<string | undefined>} act Writes, and says what it did.
 * @param {(message: Child) => void} complain
 */
async function perform(act, complain = (message) => toast(message, "bad")) {
  try {
    const done = await act();
    if (done) toast(done, "good");
  } catch (error) {
    complain(explained(asProblem(error)));
  }
  dispatchEvent(new Event("written"));
}

/**
 * A button that writes at once. It ignores the second half of a double click, and a click just after it has moved.
 * @param {string} label @param {(button: HTMLButtonElement) => Promise<string | undefined>} act
 * @param {{ primary?: boolean, off?: boolean, attributes?: Attributes }} [options]
 */
export function actionButton(label, act, { primary, off, attributes } = {}) {
  /** @param {MouseEvent & { currentTarget: HTMLButtonElement }} click */
  const onclick = (click) => {
    if (off || click.detail > 1) return;
    if (isStray(click)) return toast("The page moved just as you clicked, so nothing was sent. Look again.", "bad");
    return perform(() => act(click.currentTarget));
  };
  // A button that was `disabled` would drop the focus.
  const state = { type: "button", "data-guarded": true, "aria-disabled": off };
  return h(primary ? "button.button.primary" : "button.button", { ...state, ...attributes, onclick }, label);
}

/** @param {string} goal @param {boolean} paused @param {string} [agent] */
export function pauseButton(goal, paused, agent) {
  const method = paused ? "resumeGoal" : "pauseGoal";
  const label = paused ? "Resume" : "Pause";
  const act = () => write(method, { goal, agent }).then(() => `${label}d ${agent ?? goal}.`);
  return actionButton(label, act, { attributes: { "aria-label": `${label} ${agent ?? goal}` } });
}

/**
 * A form in a dialog. It is drawn once, so no update can touch it.
 * @param {string} title @param {Child} fields @param {string} verb
 * @param {(value: (name: string) => string) => Promise<string>} submit
 */
export function ask(title, fields, verb, submit) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("form"));
  /** @param {SubmitEvent & { currentTarget: HTMLFormElement }} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const data = new FormData(event.currentTarget);
    const act = async () => {
      const done = await submit((name) => String(data.get(name) ?? "").trim());
      dialog.close();
      return done;
    };
    return dialog.open && perform(act, (message) => patch(byId("form-error"), message));
  };
  /** @param {KeyboardEvent & { currentTarget: HTMLFormElement }} key */
  const onkeydown = (key) =>
    void (key.key === "Enter" && (key.ctrlKey || key.metaKey) && key.currentTarget.requestSubmit());
  const buttons = [
    h("button.button", { type: "button", onclick: () => dialog.close() }, "Cancel"),
    h("button.button.primary", { type: "submit" }, verb),
  ];
  const error = h("p.error", { id: "form-error", role: "alert" });
  patch(dialog, null);
  patch(
    dialog,
    h(
      "form",
      { onsubmit, onkeydown },
      h("h2.text", { id: "form-title" }, title),
      fields,
      error,
      h("footer", {}, buttons),
    ),
  );
  dialog.showModal();
}

/** @param {string} label @param {Child} control */
export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

/** @param {GoalView} goal */
export function addTodoButton({ goal, agents = [] }) {
  const fields = () => {
    const priorities = ["P0, first", "P1", "P2", "P3, last"].map((name, value) =>
      h("option", { value, selected: value === 1 }, name),
    );
    const assignees = [
      h("option", { value: "" }, "Any agent"),
      agents.map(({ agent }) => h("option", { value: agent }, agent)),
    ];
    return [
      field("What is to be done", h("textarea", { name: "text", rows: 4, required: true })),
      h(
        "div.fields",
        {},
        field("Priority", h("select", { name: "priority" }, priorities)),
        field("Assignee", h("select", { name: "assignee" }, assignees)),
        field("After", h("input", { name: "after", placeholder: "t3, t7", autocomplete: "off" })),
      ),
    ];
  };
  const onclick = () =>
    ask(`Add a todo to ${goal}`, fields(), "Add", async (value) => {
      const after = value("after")
        .split(/[\s,]+/)
        .filter(Boolean);
      const terms = { priority: Number(value("priority")), assignee: value("assignee") || undefined, after };
      return `Added ${(await write("addTodo", { goal, text: value("text"), ...terms })).id}.`;
    });
  return h("button.button.primary", { onclick }, "Add todo");
}

/** @param {string} goal @param {string} agent */
export function steerButton(goal, agent) {
  const text = field(
    "It hears this once, at its next call or turn",
    h("textarea", { name: "text", rows: 4, required: true }),
  );
  const onclick = () =>
    ask(`Steer ${agent}`, text, "Send", async (value) => {
      await write("steer", { goal, agent, text: value("text") });
      return `${agent} will hear it at its next call or turn.`;
    });
  return h("button.button", { onclick, "aria-label": `Steer ${agent}` }, "Steer");
}
