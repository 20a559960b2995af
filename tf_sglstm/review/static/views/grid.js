// The grid of photos.
import { inOrder } from "../input.js";
import { GAP, between, hasPanel, layout } from "../layout.js";
import { goTo, search, selectUpTo, setLarge, toggleSelected } from "../list.js";
import { FIRST_VIEW, currentId, draftOf, draw, state } from "../state.js";
import { isRunning, totalOf } from "../status.js";
import { Badge, Icon, Thumbnail, html, marked, onClick, stateOf } from "./parts.js";

function onTileClick({ target, shiftKey, ctrlKey, metaKey, detail }, id) {
  const [isCheck, isEnlarge] = [target.closest(".check"), target.closest(".enlarge")];
  inOrder(() => {
    const index = state.ids.indexOf(id);
    if (index < 0) return;
    if (shiftKey) return selectUpTo(index);
    if (isCheck || ctrlKey || metaKey || (state.selected.size && !hasPanel())) return toggleSelected(index);
    if (!isEnlarge) state.selected.clear();
    goTo(index);
    if (isEnlarge || detail > 1 || !hasPanel()) setLarge(true);
  });
}

function Words({ card }) {
  const text = draftOf(card.id) ?? card.caption;
  if (text) return html`<p class="words"><span>${marked(text, card.doubtful)}</span></p>`;
  const why = card.state === "rejected" ? "Rejected" : card.error ? "Cannot be read" : isRunning() ? "Captioning…" : "No caption yet";
  return html`<p class="words none"><span>${why}</span></p>`;
}

function Tile({ id, index, style, hasCaption }) {
  const card = state.cards.get(id);
  return html`
    <div id="tile-${id}" class="tile ${index === state.index ? "current" : ""}" role="option" style=${style} data-name=${card?.name} data-state=${card && stateOf(card)}
      aria-selected=${state.selected.has(id)} aria-posinset=${index + 1} aria-setsize=${state.ids.length}
      aria-label=${card ? `${card.name}, ${stateOf(card)}. ${card.caption}` : "Loading"} onClick=${(event) => onTileClick(event, id)}>
      <div class="picture">
        <${Thumbnail} id=${id} />
        <span class="check" title="Select"><${Icon} name="approved" /></span>
        <span class="enlarge" title="Enlarge"><${Icon} name="enlarge" /></span>
        ${state.lookalikes.has(id) ? html`<span class="tag">similar</span>` : card?.is_quick && html`<span class="tag" title="A quick caption, until the describer has written its own">quick</span>`}
        ${card && html`<${Badge} card=${card} />`}
      </div>
      ${hasCaption && card && html`<${Words} card=${card} />`}
    </div>`;
}

function Empty() {
  const { view, status } = state;
  const without = (name, label) => view[name] !== FIRST_VIEW[name] && html`<button onClick=${onClick(() => search({ [name]: FIRST_VIEW[name] }))}>${label}</button>`;
  let [title, advice] = ["No photos here", "Try another filter."];
  if (!status || !totalOf(status)) [title, advice] = !status || isRunning() ? ["Looking for photos…", "They appear here as they are found."] : ["No photos are listed", "Choose “Look for new photos” in the menu."];
  else if (view.query) [title, advice] = [`Nothing found for “${view.query}”`, "Try fewer or other words, or leave out a person, a place or a date. A word must be whole, and English works best."];
  else if (view.state === "unreviewed") [title, advice] = ["All reviewed", "Export the captions when you are ready."];
  return html`
    <div id="empty">
      <${Icon} name=${view.query ? "search" : "photo"} /><h2>${title}</h2><p>${advice}</p>
      <p class="row">${without("query", "Clear the search")}${without("state", "Show every state")}${without("folder", "Look in all folders")}</p>
    </div>`;
}

function onScroll({ target }) {
  const before = layout();
  state.grid.top = target.scrollTop;
  const { first, last, speed } = layout();
  if (first !== before.first || last !== before.last || speed > 1) draw();
}

export function Grid() {
  const { columns, tileWidth, hasCaptions, rowHeight, height, offset, first, last } = layout();
  const start = Math.max(0, first - 2 * columns);
  const ids = between(start, last + 2 * columns);
  const tile = (id, place) => {
    const index = start + place;
    const [left, top] = [GAP + (index % columns) * (tileWidth + GAP), GAP + Math.floor(index / columns) * rowHeight - offset + state.grid.top];
    const style = { left: `${left}px`, top: `${top}px`, width: `${tileWidth}px`, height: `${rowHeight - GAP}px` };
    return html`<${Tile} key=${id} id=${id} index=${index} style=${style} hasCaption=${hasCaptions} />`;
  };
  const list = ids.length ? { role: "listbox", "aria-multiselectable": true } : { role: "group" };
  return html`
    <div id="grid" tabindex="0" aria-label="Photos" ...${list} aria-activedescendant=${ids.includes(currentId()) ? `tile-${currentId()}` : undefined} onScroll=${onScroll}>
      <div class="tiles" style=${{ height: `${height}px` }}>${ids.map(tile)}</div>
      ${state.ids?.length === 0 && html`<${Empty} />`}
    </div>`;
}
