// @ts-check
// When to read again: after a change, as time passes, and while something is in the way.

import { asProblem, nextVersion } from "./api.js";

const LEAST_PAUSE = 500;
const LONGEST_PAUSE = 10_000;
/** The pause after a read is this many times its length, so the page takes little of a large state's daemon. */
const IDLE_RATIO = 5;
/** Budget windows, backoffs and "5 min ago" all move without a change. */
const TICK = 15_000;
const HIDDEN_TICK = 60_000;
const RETRY = 1_000;

/** @param {number} milliseconds */
const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** Calls `refresh` for ever, one call at a time. @param {() => Promise<boolean>} refresh False if it failed. */
export async function keepFresh(refresh) {
  let wake = () => {};
  const onChange = () => document.hidden || wake();
  const tabs = new BroadcastChannel("changes");
  tabs.onmessage = onChange;
  document.addEventListener("visibilitychange", onChange);
  listenWhileVisible(() => {
    tabs.postMessage(null);
    onChange();
  });

  for (;;) {
    // This is set first, so that a change during the read leads to another.
    const woken = new Promise((resolve) => (wake = () => resolve(null)));
    const start = performance.now();
    const succeeded = await refresh().catch(reportError);
    const pause = Math.max(LEAST_PAUSE, (performance.now() - start) * IDLE_RATIO);
    if (succeeded) await sleep(Math.min(pause, LONGEST_PAUSE));
    await Promise.race([woken, sleep(document.hidden ? HIDDEN_TICK : succeeded ? TICK : RETRY)]);
  }
}

/**
 * A browser opens six connections to a host, so one tab waits for changes on behalf of all. It must be a visible one,
 * since a hidden tab may be put to sleep.
 * @param {() => void} announce
 */
function listenWhileVisible(announce) {
  let shown = new AbortController();
  const volunteer = () => {
    shown.abort();
    if (document.hidden) return;
    const { signal } = (shown = new AbortController());
    navigator.locks
      .request("changes", { signal }, () => listen(announce, signal))
      .catch((error) => signal.aborted || reportError(error));
  };
  document.addEventListener("visibilitychange", volunteer);
  volunteer();
}

/** @param {() => void} announce @param {AbortSignal} signal */
async function listen(announce, signal) {
  /** @type {number | null} */
  let seen = null;
  while (!signal.aborted) {
    /** @type {number | null} */
    const version = await nextVersion(seen, signal).catch((error) => asProblem(error) && null);
    // Losing the dashboard counts as a change: each tab then finds out for itself what is wrong.
    if (version !== seen) announce();
    seen = version;
    if (version === null && !signal.aborted) await sleep(RETRY);
  }
}
