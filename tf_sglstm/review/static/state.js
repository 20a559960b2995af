// All that the page knows. Code changes it and calls draw(), and the views are functions of it.
// The page shows only what the app has stored. Typed text is a draft, marked so, until it is stored.
export const FIRST_VIEW = { query: "", state: "all", sort: "", folder: "" };

export const state = {
  // The list. A photo keeps its place in it until the next search, whatever becomes of its state.
  view: FIRST_VIEW,
  typed: "", // in the search box
  ids: null,
  lookalikes: new Set(), // that a search found by likeness alone
  note: "",
  isOutOfOrder: false,

  // Cards, by id. An id is a picture's hash and a file's number.
  cards: new Map(),
  fresh: new Set(), // the ids that need not be asked for again
  cannotLoad: false,
  drafts: new Map(), // by picture
  saving: new Map(), // by picture: how many saves are on their way

  // Where the person is.
  index: 0,
  anchor: null,
  selected: new Set(),
  isAtEnd: false,
  sentence: 0,
  isLarge: false,
  zoom: null,
  dialog: null,
  grid: { width: 0, height: 0, top: 0, tile: 140 },

  // What the app has said.
  steps: {},
  status: null,
  questions: [],
  folders: [],
  lost: [],
  hidesVerdict: false,
  message: "",
  problems: new Map(),
  blocking: 0, // steps whose outcome the next key must wait for
};

export const $ = (selector) => document.querySelector(selector);
export const pictureOf = (id) => id.split("-")[0];
export const currentId = () => state.ids?.[state.index];
export const currentCard = () => state.cards.get(currentId());
export const draftOf = (id) => state.drafts.get(pictureOf(id));
export const hasFocusIn = (id, fields) => id === currentId() && document.activeElement.matches(fields);
// Such a photo stays in the list. If its field went, the next letters would be taken for keys.
export const isBeingWritten = (id) => draftOf(id) !== undefined || hasFocusIn(id, "#caption, #keyword");
export const questionOf = (id) => state.questions.find(({ photo }) => photo === pictureOf(id));
const tidy = (text) => text.split("\n").map((line) => line.trim().replace(/\s+/g, " ")).join("\n").trim();
export const isUnsaved = (card) => tidy(draftOf(card.id) ?? card.caption) !== tidy(card.caption);
export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

let [paint, isDrawing, isDirty] = [() => {}, false, false];
export const drawWith = (step) => (paint = step);

// It draws at once, so that the next key finds the page as this one left it.
export function draw() {
  isDirty = true;
  if (isDrawing) return;
  isDrawing = true;
  try {
    while (isDirty) {
      isDirty = false;
      paint();
    }
  } finally {
    isDrawing = false;
  }
}

export function change(values) {
  Object.assign(state, values);
  draw();
}
