// Follows the app's job and the writer, and brings what they have made into the page.
import { markCardsStale } from "./cards.js";
import { refreshList } from "./list.js";
import { ask, complain, inTurn, say } from "./server.js";
import { change, plural, state } from "./state.js";

const [BUSY_MS, IDLE_MS, AFTER_SAVE_MS] = [800, 4000, 150];
let [timer, dueAt, isAsking, isWanted] = [0, Infinity, false, false];
export const totalOf = (status) => Object.values(status.states).reduce((sum, each) => sum + each, 0);
export const isRunning = () => state.status?.job.state === "running";

// Any reply may be the first to tell that the writer has answered, or failed.
export function takeQuestions(questions) {
  const isAnswered = state.questions.some(({ step }) => !questions.some((other) => other.step === step));
  for (const { step, error } of questions) {
    if (error && state.questions.some((each) => each.step === step && !each.error)) say(`The writer gave no caption. ${error}`);
  }
  change({ questions });
  if (isAnswered) markCardsStale();
}

async function takeIn(status) {
  const old = state.status;
  const hasEnded = status.job.ended !== old?.job.ended;
  const hasGrown = totalOf(status) !== (old ? totalOf(old) : state.ids?.length);
  takeQuestions(status.questions);
  if (old && hasEnded && status.job.state === "finished" && status.job.label !== "Captioning") {
    say(`${status.job.label} is done: ${plural(status.changed, "caption")} changed.`);
  }
  change({ status, cannotLoad: false });
  if (hasEnded || isRunning()) markCardsStale();
  // A search's results and the order by doubt both depend on the captions.
  const hasCaptioned = old && (hasEnded || status.job.activity !== old.job.activity);
  if (hasGrown || hasCaptioned) await refreshList();
  if (hasEnded || hasGrown) change({ ...(await ask("/api/folders")), ...(await ask("/api/lost")) });
}

async function poll() {
  dueAt = Infinity;
  if (document.hidden && state.status && !isRunning()) return pollIn(IDLE_MS);
  [isAsking, isWanted] = [true, false];
  const [began, steps] = [performance.now(), state.steps];
  try {
    const status = await ask("/api/status");
    // A change that was made meanwhile knows better which questions are open.
    if (state.steps.undo?.[0] !== steps.undo?.[0]) [status.questions, isWanted] = [state.questions, true];
    state.problems.delete("status");
    await takeIn(status);
  } catch (error) {
    complain(error.message, "status");
  }
  isAsking = false;
  // In a large library the counting takes long, and it must leave the processor to the rest.
  const isActive = isRunning() || state.questions.some(({ error }) => !error);
  pollIn(Math.max(isWanted ? AFTER_SAVE_MS : isActive ? BUSY_MS : IDLE_MS, Math.min(3 * (performance.now() - began), IDLE_MS)));
}

function pollIn(ms) {
  if (performance.now() + ms >= dueAt) return;
  clearTimeout(timer);
  [timer, dueAt] = [setTimeout(poll, ms), performance.now() + ms];
}

export function refreshStatus(ms = AFTER_SAVE_MS) {
  if (isAsking) isWanted = true;
  else pollIn(ms);
}

// `name` is refresh, retrain or cancel.
export function tellJob(name) {
  change({ dialog: null });
  inTurn(async () => {
    const { message } = await ask(`/api/${name}`, {});
    state.problems.delete("last");
    say(message);
    refreshStatus(0);
  });
}
