// Talks to the app, one step after another, and says what came of each.
import { change, draw, state } from "./state.js";

const STOPPED = "The app does not answer, so nothing can be saved. Start sglstm-review again, and open its new address.";
const SECONDS_SHOWN = 6;
let [queue, waiting, fading] = [Promise.resolve(), 0, 0];

export function say(message) {
  clearTimeout(fading);
  fading = setTimeout(() => change({ message: "" }), SECONDS_SHOWN * 1000);
  change({ message });
}

// A problem stays until what it is `about` has succeeded, or until it is dismissed.
export function complain(text, about = "last") {
  state.problems.set(text === STOPPED ? "connection" : about, text);
  change({ message: "" });
}

export async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, options).catch(() => {
    complain(STOPPED);
    throw Object.assign(new Error(STOPPED), { isStopped: true });
  });
  state.problems.delete("connection");
  const value = await reply.json().catch(() => ({ error: `The app answered ${reply.status}.` }));
  if (!reply.ok) throw Object.assign(new Error(value.error), { isConflict: reply.status === 409 });
  return value;
}

export const isBusy = () => waiting > 0;

// Cards are read in the same queue as they are saved, so no answer is older than the one before it.
// Resolves to whether the step succeeded.
export function inTurn(step) {
  waiting++;
  queue = queue.then(step).then(
    () => true,
    (error) => (complain(error.message), false),
  );
  queue.then(() => [waiting--, draw()]);
  return queue;
}
