// What each key does. The table of keys in the page is made from the same list.
import { askWriter, dropDraft, isCurrentInSight, judge, judgeSelection, pick, saveDraft, showNewer, toggleSentence, travel } from "./decisions.js";
import { hold, insert, isCardReady, isHolding, mustWait, typeInto } from "./input.js";
import { LARGEST_TILE, SMALLEST_TILE, hasPanel, layout, resize } from "./layout.js";
import { goTo, move, selectAll, selectNone, selectUpTo, setLarge, toggleSelected } from "./list.js";
import { say } from "./server.js";
import { $, change, clamp, currentCard, currentId, isUnsaved, state } from "./state.js";
import { pan, toggleZoom, zoomBy } from "./zoom.js";

const PAN = 80; // pixels
export const focusPhotos = () => $(state.isLarge ? "#stage" : "#grid").focus({ preventScroll: true });
const isText = (element) => element.matches("textarea, input:not([type=checkbox], [type=range], [type=radio])");

function arrow(key, { shiftKey }) {
  const [across, down] = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[key];
  const steps = across + down * (state.isLarge ? 1 : layout().columns);
  if (state.zoom) pan(-across * PAN, -down * PAN);
  else if (shiftKey) selectUpTo(state.index + steps);
  else move(steps);
}

function verdict(action) {
  if (state.selected.size && !state.isLarge) return judgeSelection(action);
  if (isCurrentInSight()) return judge(action);
  goTo(state.index);
  say("This is the current photo. Press the key again.");
}

// A key acts only on what is on the screen. So it first shows a part that is not, and stops there.
function ifInSight(selector, step) {
  const hadPanel = hasPanel();
  if (!hadPanel) setLarge(true);
  const part = $(selector);
  if (!part) return;
  const [box, room] = [part, $("#details")].map((each) => each.getBoundingClientRect());
  part.scrollIntoView({ block: "nearest" });
  if (hadPanel && box.top < Math.min(room.bottom, innerHeight) - 12 && box.bottom > room.top + 12) step();
  else say("Here it is. Press the key again.");
}

function write(selector) {
  if (!hasPanel()) setLarge(true);
  $(selector)?.focus();
  $(selector)?.select();
}

function chooseSentence(steps) {
  change({ sentence: clamp(state.sentence + steps, 0, currentCard().sentences.length - 1) });
  $(".sentences .chosen")?.scrollIntoView({ block: "nearest" });
}

function escape() {
  if (state.zoom) toggleZoom();
  else if (state.isLarge) setLarge(false);
  else selectNone();
}

function grow(factor) {
  if (state.isLarge) zoomBy(factor ** 2);
  else resize({ tile: clamp(Math.round(state.grid.tile * factor), SMALLEST_TILE, LARGEST_TILE) });
}

const alternative = (key) => ifInSight(`.alternatives li:nth-child(${key})`, () => pick(currentId(), currentCard().alternatives[key - 1]));
const sentence = (scope) => () => ifInSight(".sentences .chosen", () => toggleSentence(scope));

// `shown` is how the table writes the keys. Those with `onCard` wait for the current photo's saves.
export const KEYS = [
  { group: "Moving", shown: ["j", "k"], does: "Next photo; previous", run: { j: () => move(1), k: () => move(-1) } },
  { group: "Moving", shown: ["←", "→", "↑", "↓"], does: "Move. With Shift, select", run: { ArrowLeft: arrow, ArrowRight: arrow, ArrowUp: arrow, ArrowDown: arrow } },
  { group: "Moving", shown: ["n", "p"], does: "Next screenful; previous", run: { n: () => move(layout().page), p: () => move(-layout().page), PageDown: () => move(layout().page), PageUp: () => move(-layout().page) } },
  { group: "Moving", shown: ["Home", "End"], does: "First photo; last", run: { Home: () => goTo(0), End: () => goTo(Infinity) } },
  { group: "Moving", shown: ["Enter"], does: "Open or close the large view", run: { Enter: () => setLarge(!state.isLarge), " ": () => setLarge(!state.isLarge) } },
  { group: "Moving", shown: ["z"], does: "Zoom in, or back out", run: { z: () => currentId() && [setLarge(true), toggleZoom()] } },
  { group: "Moving", shown: ["+", "−"], does: "Zoom, or resize the grid's photos", run: { "+": () => grow(1.2), "=": () => grow(1.2), "-": () => grow(1 / 1.2) } },
  { group: "Moving", shown: ["Esc"], does: "Go back, or select none", run: { Escape: escape } },
  { group: "Moving", shown: ["/"], does: "Search", run: { "/": () => [$("#search").focus(), $("#search").select()] } },
  { group: "Deciding", onCard: true, shown: ["a", "r"], does: "Approve; reject, and move on", run: { a: () => verdict("approve"), r: () => verdict("reject") } },
  { group: "Deciding", onCard: true, shown: ["e"], does: "Edit. Enter saves, and Esc does not", run: { e: () => write("#caption") } },
  { group: "Deciding", onCard: true, shown: ["1", "2", "3"], does: "Take an alternative", run: { 1: alternative, 2: alternative, 3: alternative } },
  { group: "Deciding", onCard: true, shown: ["0"], does: "Reset to the model's caption", run: { 0: () => verdict("reset") } },
  { group: "Deciding", onCard: true, shown: ["c"], does: "Show a caption that has just come", run: { c: showNewer } },
  { group: "Deciding", onCard: true, shown: ["t"], does: "Add a keyword", run: { t: () => write("#keyword") } },
  { group: "Deciding", onCard: true, shown: ["w"], does: "Ask the writer", needs: "writer", run: { w: askWriter } },
  { group: "Deciding", shown: ["x", "Ctrl+A"], does: "Select this photo; all", run: { x: () => toggleSelected(), "Ctrl+a": selectAll } },
  { group: "Deciding", shown: ["u", "Ctrl+Z"], does: "Undo", run: { u: () => travel("undo"), "Ctrl+z": () => travel("undo") } },
  { group: "Deciding", shown: ["y", "Ctrl+Y"], does: "Redo", run: { y: () => travel("redo"), "Ctrl+y": () => travel("redo"), "Ctrl+Shift+z": () => travel("redo") } },
  { group: "Moving", shown: ["?"], does: "This table", run: { "?": () => change({ dialog: { kind: "keys" } }) } },
  { group: "A photo's own text", onCard: true, needs: "has_audit", shown: ["h", "l"], does: "Previous sentence; next", run: { h: () => chooseSentence(-1), l: () => chooseSentence(1) } },
  { group: "A photo's own text", onCard: true, needs: "has_audit", shown: ["s", "d"], does: "Keep or drop it; its description", run: { s: sentence("sentence"), d: sentence("description") } },
  { group: "A photo's own text", onCard: true, needs: "has_audit", shown: ["b"], does: "The same under every photo that has it", run: { b: sentence("album") } },
];

const isCommand = ({ ctrlKey, metaKey, altKey }) => (ctrlKey || metaKey) && !altKey; // AltGr is Ctrl and Alt.
const nameOf = (event) => (isCommand(event) ? `Ctrl+${event.shiftKey ? "Shift+" : ""}${event.key.toLowerCase()}` : event.key);
const rowOf = (name) => KEYS.find(({ run }) => Object.hasOwn(run, name));

function saveCaption() {
  const card = currentCard();
  // Whoever types on past the end of the list means another photo.
  if (state.isAtEnd && card.state !== "unreviewed" && isUnsaved(card)) {
    state.isAtEnd = false;
    return say("This is still the last photo. Press Enter again to replace its caption, or Esc to keep it.");
  }
  saveDraft(card.id);
  focusPhotos();
}

// Returns what a key means where the focus now is, or nothing if it is the browser's.
function meaningOf(event) {
  const [name, focused] = [nameOf(event), document.activeElement];
  if (state.dialog) return name === "Escape" && { run: () => change({ dialog: null }) };
  if (focused.id === "caption") {
    if (name === "Escape") return { run: () => [dropDraft(currentId()), focusPhotos()] };
    return name === "Enter" && !event.shiftKey && { run: saveCaption };
  }
  if (isText(focused)) return name === "Escape" && { run: () => [change({ typed: state.view.query }), focusPhotos()] };
  // A control keeps the keys that work it. A letter is never one of them.
  if (focused.matches("button, a, select, summary") && ["Enter", " "].includes(name)) return null;
  if (focused.matches("select, input") && /^(Arrow|Page|Home|End)/.test(name)) return null;
  const row = rowOf(name);
  if (!row) return null;
  const run = () => {
    focusPhotos();
    if (!row.onCard || currentCard()) row.run[name](name, event);
    if (!state.dialog && !isText(document.activeElement)) focusPhotos();
  };
  return { run, onCard: row.onCard };
}

function replayKey(event) {
  const [meaning, focused] = [meaningOf(event), document.activeElement];
  if (meaning) meaning.run();
  else if (isText(focused)) typeInto(focused, { key: event.key, ctrlKey: isCommand(event), shiftKey: event.shiftKey });
  else if (["Enter", " "].includes(event.key) && focused.matches("button")) focused.click();
}

export function onKey(event) {
  const isBrowsers = (isCommand(event) && !rowOf(nameOf(event))) || (event.altKey && event.key.length > 1) || /^(F\d+|Shift|Control|Alt|AltGraph|Meta|Dead|CapsLock|Tab)$/.test(event.key);
  if (isBrowsers || event.isComposing || !event.key) return;
  const isReady = () => !meaningOf(event)?.onCard || isCardReady();
  const meaning = meaningOf(event);
  // A key that is held down must not run ahead of the page, or judge photos that nobody has seen.
  if (event.repeat && meaning && (meaning.onCard || mustWait(isReady))) return event.preventDefault();
  if (event.altKey && !event.ctrlKey && meaning) return;
  if (mustWait(isReady)) hold(() => replayKey(event), isReady);
  else if (meaning) meaning.run();
  else return;
  event.preventDefault();
}

// The focus must stay where the keys that are held were meant to find it. A field gets it in its turn.
export function onMouseDown(event) {
  const { target } = event;
  const waitsForField = isText(target) && mustWait(() => true);
  if (waitsForField || isHolding()) event.preventDefault();
  if (waitsForField) hold(() => (target.isConnected ? target : document.getElementById(target.id))?.focus(), isCardReady);
}

export function onPaste(event) {
  if (!isHolding()) return;
  const text = event.clipboardData.getData("text");
  event.preventDefault();
  hold(() => isText(document.activeElement) && insert(document.activeElement, text));
}
