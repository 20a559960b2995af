// Each key and click applies to what the page shows after those before it.
// One that comes too early is held, and so is all that follows it.
import { inTurn } from "./server.js";
import { currentId, draw, pictureOf, state } from "./state.js";

const held = [];
let isReplaying = false;
export const isHolding = () => held.length > 0;

export function isCardReady() {
  const id = currentId();
  return !id || ((state.cards.has(id) || state.cannotLoad) && !state.saving.has(pictureOf(id)));
}

export const mustWait = (isReady) => isHolding() || state.blocking > 0 || !isReady();

export function hold(step, isReady = () => true) {
  held.push({ step, isReady });
  draw();
}

export function inOrder(step, isReady = () => true) {
  if (mustWait(isReady)) hold(step, isReady);
  else step();
}

export function replay() {
  if (isReplaying) return;
  isReplaying = true;
  try {
    while (held.length && !state.blocking && held[0].isReady()) {
      held.shift().step();
      draw();
    }
  } finally {
    isReplaying = false;
  }
}

// For a step that changes what later keys mean. If it fails they would mean something else, so they go.
export function blocking(step) {
  state.blocking++;
  const done = inTurn(() =>
    step()
      .catch((error) => {
        held.length = 0;
        throw error;
      })
      .finally(() => state.blocking--),
  );
  draw();
  return done;
}

// Does to a text field what the browser would have done with a key that was held.
export function typeInto(field, { key, ctrlKey, metaKey, shiftKey }) {
  const { selectionStart: start, selectionEnd: end, value } = field;
  const places = { Home: 0, End: value.length, ArrowLeft: start < end ? start : Math.max(0, start - 1), ArrowRight: start < end ? end : end + 1 };
  if (ctrlKey || metaKey) key === "a" && field.select();
  else if (key in places) field.setSelectionRange(shiftKey ? Math.min(start, places[key]) : places[key], shiftKey ? Math.max(end, places[key]) : places[key]);
  else if (key === "Backspace") insert(field, "", start < end ? start : start - ([...value.slice(0, start)].pop()?.length ?? 0), end);
  else if (key === "Delete") insert(field, "", start, start < end ? end : end + ([...value.slice(end)][0]?.length ?? 0));
  else if (key === "Enter") field.matches("textarea") ? insert(field, "\n") : field.form?.requestSubmit();
  else if ([...key].length === 1) insert(field, key);
}

export function insert(field, text, start = field.selectionStart, end = field.selectionEnd) {
  field.setRangeText(text, start, end, "end");
  field.dispatchEvent(new Event("input", { bubbles: true }));
}
