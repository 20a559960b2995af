// What several views share. Whatever goes into a template stays text.
import { inOrder, isCardReady } from "../input.js";
import { hasFailed, sourceOf } from "../pictures.js";
import { isUnsaved, pictureOf, state } from "../state.js";
import htm from "../vendor/htm.js";
import { h } from "../vendor/preact.js";

export const html = htm.bind(h);

const ICONS = {
  approved: "M5 12.5l4.5 4.5L19 7.5",
  rejected: "M6.5 6.5l11 11M17.5 6.5l-11 11",
  edited: "M4.5 19.5l1-4.5L16 4.5 19.5 8 9 18.5zM13.5 7l3.5 3.5",
  search: "M10.5 4a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM15.5 15.5L20 20",
  undo: "M9 5L4 10l5 5M4 10h10.5a5 5 0 010 10H11",
  redo: "M15 5l5 5-5 5M20 10H9.5a5 5 0 000 10H13",
  menu: "M4 7h16M4 12h16M4 17h16",
  left: "M14.5 5.5L8 12l6.5 6.5",
  right: "M9.5 5.5L16 12l-6.5 6.5",
  grid: "M4.5 4.5h6v6h-6zM13.5 4.5h6v6h-6zM4.5 13.5h6v6h-6zM13.5 13.5h6v6h-6z",
  enlarge: "M14 4.5h5.5V10M19.5 4.5L14 10M10 19.5H4.5V14M4.5 19.5L10 14",
  plus: "M12 5.5v13M5.5 12h13",
  minus: "M5.5 12h13",
  export: "M12 15V4M8 8l4-4 4 4M5 14v5.5h14V14",
  photo: "M3.5 5h17v14h-17zM3.5 16l5-5 4.5 4.5 2.5-2.5 5 4.5M15.5 9h.01",
};

export const Icon = ({ name }) => html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICONS[name]} /></svg>`;
export const IconButton = ({ icon, label, ...more }) => html`<button type="button" class="round" aria-label=${label} title=${label} ...${more}><${Icon} name=${icon} /></button>`;
export const Key = ({ name }) => html`<kbd aria-hidden="true">${name}</kbd>`;
export const capital = (text) => text[0].toUpperCase() + text.slice(1);

// A click waits for the keys before it. The second of a double click would meet the next photo.
export const onClick = (step) => () => inOrder(step);
export const onCardClick = (step) => (event) => event.detail < 2 && inOrder(step, isCardReady);
export const onSubmit = (step) => (event) => {
  event.preventDefault();
  step(Object.fromEntries(new FormData(event.target)), event.target);
};

export function Thumbnail({ id }) {
  const source = sourceOf(id, "small");
  if (source) return html`<img key=${source} src=${source} alt="" draggable=${false} />`;
  return hasFailed(id) && html`<span class="absent"><${Icon} name="photo" /></span>`;
}

export function stateOf(card) {
  if (state.saving.has(pictureOf(card.id))) return "saving";
  return isUnsaved(card) ? "not saved" : card.state;
}

// A photo's state at a glance. Each has its own shape as well as its colour.
export function Badge({ card }) {
  const shown = stateOf(card);
  if (shown === "saving") return html`<span class="badge"><span class="spinner" /></span>`;
  if (shown === "not saved") return html`<span class="badge wide warning">Not saved</span>`;
  if (shown !== "unreviewed") return html`<span class="badge ${shown}" title=${capital(shown)}><${Icon} name=${shown} /></span>`;
  const isDoubtful = card.fit !== null && card.fit < card.least_fit;
  return isDoubtful && html`<span class="badge warning" title="Doubtful: the chance that the whole caption is true is ${Math.floor(100 * card.fit)}%">?</span>`;
}

// The text, with a <mark> around each of the phrases, in any letter case.
export function marked(text, phrases) {
  const wanted = phrases.filter(Boolean).sort((one, other) => other.length - one.length);
  if (!wanted.length) return text;
  const escaped = wanted.map((phrase) => phrase.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"));
  const pattern = new RegExp(`(?<![a-z])(${escaped.join("|")})(?![a-z])`, "iu");
  return text.split(pattern).map((part, index) => (index % 2 ? html`<mark>${part}</mark>` : part));
}
