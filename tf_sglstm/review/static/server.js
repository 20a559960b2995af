// Talks to the app, one step after another, and says what came of each.
export const $ = (selector, within = document) => within.querySelector(selector);
export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const STOPPED = "The app does not answer, so nothing can be saved. Start sglstm-review again, and open its new address.";
const SECONDS_SHOWN = 8;
let [queue, waiting, fading] = [Promise.resolve(), 0, 0];

export function say(text, fades = true) {
  $("#message").textContent = text;
  clearTimeout(fading);
  if (fades) fading = setTimeout(() => say("", false), SECONDS_SHOWN * 1000);
}

// A problem has its own line, so that a later "Saved" cannot hide it.
export const complain = (text) => ($("#problem").textContent = text);

export async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, options).catch(() => {
    throw new Error(STOPPED);
  });
  const value = await reply.json().catch(() => ({ error: `The app answered ${reply.status}.` }));
  if (!reply.ok) throw new Error(value.error);
  return value;
}

export const isWaiting = () => waiting > 0;

export function inTurn(step) {
  document.body.ariaBusy = ++waiting > 0;
  queue = queue
    .then(step)
    .catch((error) => [say(""), complain(error.message)])
    .finally(() => (document.body.ariaBusy = --waiting > 0));
  return queue;
}
