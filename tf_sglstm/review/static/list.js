// The photos that a search found, the current one, and the selection.
import { loadCards, onGone } from "./cards.js";
import { blocking } from "./input.js";
import { layout, nearScreen, putOnTop, reveal } from "./layout.js";
import { retryPictures } from "./pictures.js";
import { ask, inTurn, say } from "./server.js";
import { FIRST_VIEW, change, clamp, currentId, draw, isBeingWritten, pictureOf, plural, state } from "./state.js";

const SOONEST_MS = 80; // Browsers refuse a page that rewrites its address too often.
let [isRefreshDue, written, writtenAt, writing] = [false, "", 0, 0];
const find = (view, photo = "") => ask(`/api/search?${new URLSearchParams({ ...view, photo })}`);
const lookalikesOf = ({ ids, doubtful }) => ids.slice(ids.length - doubtful);

// A photo's id changes when files swap their names, and its picture then says where it is.
function placeOf(id) {
  const place = id ? state.ids.indexOf(id) : -1;
  return place >= 0 || !id ? place : state.ids.findIndex((other) => other.startsWith(pictureOf(id)));
}

async function show(view, { photo, top, isLarge = false }) {
  const found = await find(view, photo);
  state.selected.clear();
  state.fresh.clear();
  state.problems.delete("last");
  Object.assign(state, { view, typed: view.query, ids: found.ids, lookalikes: new Set(lookalikesOf(found)), note: found.note, isOutOfOrder: false });
  Object.assign(state, { index: Math.max(0, placeOf(photo)), isLarge: isLarge && found.ids.length > 0, anchor: null, isAtEnd: false, zoom: null, sentence: 0 });
  putOnTop(Math.max(0, placeOf(top)));
  if (placeOf(top) < 0) reveal(state.index);
  for (const id of state.cards.keys()) if (!state.drafts.has(pictureOf(id)) && !state.saving.has(pictureOf(id))) state.cards.delete(id);
  await loadCards(nearScreen());
}

export function search(changes = {}) {
  blocking(async () => {
    writeAddress();
    await show({ ...state.view, ...changes }, {});
    writeAddress("push");
  });
}

export function followAddress() {
  const given = new URLSearchParams(location.search);
  const view = Object.fromEntries(Object.entries(FIRST_VIEW).map(([name, usual]) => [name, given.get(name) ?? usual]));
  const place = { photo: given.get("photo") ?? "", top: history.state?.top, isLarge: given.has("large") };
  state.dialog = null;
  if (!state.ids) state.grid.tile = history.state?.tile ?? state.grid.tile;
  blocking(async () => {
    const isSameList = state.ids && JSON.stringify(view) === JSON.stringify(state.view) && placeOf(place.photo) >= 0;
    if (isSameList) {
      Object.assign(state, { isLarge: place.isLarge, zoom: null });
      return goTo(placeOf(place.photo));
    }
    await show(view, place).catch(async (error) => {
      if (!state.ids && !error.isStopped) await show(FIRST_VIEW, {});
      throw error;
    });
  });
}

function place() {
  const given = Object.entries({ ...state.view, photo: currentId(), large: state.isLarge && "1" });
  const address = `/?${new URLSearchParams(given.filter(([name, value]) => value && value !== FIRST_VIEW[name]))}`;
  return [{ top: state.ids[layout().first], tile: state.grid.tile }, "", address];
}

function writeAddress(how = "replace") {
  if (!state.ids) return;
  const now = place();
  if (JSON.stringify(now) === written) return;
  [written, writtenAt] = [JSON.stringify(now), performance.now()];
  history[`${how}State`](...now);
}

// Runs after each drawing.
export function keepAddress() {
  clearTimeout(writing);
  if (state.blocking) return;
  if (performance.now() - writtenAt > SOONEST_MS) writeAddress();
  else writing = setTimeout(keepAddress, SOONEST_MS);
}

function replaceList(ids) {
  const [id, staying] = [currentId(), new Set(ids)];
  for (const each of state.selected) if (!staying.has(each)) state.selected.delete(each);
  state.ids = ids;
  state.index = placeOf(id) >= 0 ? placeOf(id) : clamp(state.index, 0, ids.length - 1);
  state.isLarge &&= ids.length > 0;
  if (currentId() !== id) Object.assign(state, { zoom: null, sentence: 0 });
}

// New photos join at the end, so that nothing moves under the person's eyes.
export function refreshList() {
  if (isRefreshDue) return;
  isRefreshDue = true;
  return inTurn(async () => {
    isRefreshDue = false;
    const found = await find(state.view);
    const [old, now] = [new Set(state.ids), new Set(found.ids)];
    const isEverything = state.view.state === "all" && !state.view.query;
    const staying = (state.ids ?? []).filter((id) => !isEverything || now.has(id) || isBeingWritten(id));
    const added = found.ids.filter((id) => !old.has(id));
    replaceList(staying.concat(added));
    for (const id of added) state.fresh.delete(id);
    state.lookalikes = new Set([...state.ids.filter((id) => state.lookalikes.has(id) && !now.has(id)), ...lookalikesOf(found)]);
    state.isOutOfOrder = state.ids.filter((id) => now.has(id)).some((id, index) => id !== found.ids[index]);
    state.note = found.note;
    retryPictures();
  });
}

onGone((ids) => {
  const gone = new Set(ids);
  replaceList(state.ids.filter((id) => !gone.has(id)));
  for (const id of ids) state.cards.delete(id);
  refreshList(); // Their files may hold other pictures now.
});

export function goTo(index) {
  if (!state.ids?.length) return;
  index = clamp(index, 0, state.ids.length - 1);
  if (index !== state.index) Object.assign(state, { index, zoom: null, sentence: 0 });
  Object.assign(state, { isAtEnd: false, anchor: null });
  reveal(index);
}

export function move(steps) {
  const last = (state.ids?.length ?? 0) - 1;
  const isStuck = last >= 0 && state.index === (steps > 0 ? last : 0);
  goTo(state.index + steps);
  if (!isStuck) return;
  state.isAtEnd = steps > 0;
  say(`This is the ${steps > 0 ? "last" : "first"} photo.`);
}

// After Undo. A photo that the list has lost comes back into it.
export function returnTo(ids) {
  if (!ids.length || ids.includes(currentId())) return goTo(state.index);
  const wanted = new Set(ids);
  const index = state.ids.findIndex((id) => wanted.has(id));
  if (index >= 0) return goTo(index);
  if (new Set(ids.map(pictureOf)).size > 1) return;
  state.ids = state.ids.toSpliced(state.index, 0, ids[0]);
  Object.assign(state, { zoom: null, sentence: 0 });
  goTo(state.index);
}

export function setLarge(isLarge) {
  if (isLarge === state.isLarge || !currentId()) return;
  writeAddress();
  Object.assign(state, { isLarge, zoom: null });
  writeAddress("push");
  reveal(state.index);
}

export function toggleSelected(index = state.index) {
  const id = state.ids?.[index];
  if (id && !state.selected.delete(id)) state.selected.add(id);
  goTo(index);
}

// As in a file manager, a second Shift and click moves the range's far end.
export function selectUpTo(index) {
  if (!currentId()) return;
  const anchor = state.anchor ?? { id: currentId(), before: [...state.selected] };
  goTo(index);
  const start = Math.max(0, placeOf(anchor.id));
  const range = state.ids.slice(Math.min(start, state.index), Math.max(start, state.index) + 1);
  change({ anchor, selected: new Set([...anchor.before, ...range]) });
}

export function selectAll() {
  const sure = (state.ids ?? []).filter((id) => !state.lookalikes.has(id));
  const takesLookalikes = sure.every((id) => state.selected.has(id));
  change({ selected: new Set(takesLookalikes ? state.ids : sure), anchor: null });
  const others = state.lookalikes.size;
  if (others) say(takesLookalikes ? `That includes ${plural(others, "photo")} found only by a likeness.` : `That leaves out ${plural(others, "photo")} found only by a likeness. Select all again to add those.`);
}

export function selectNone() {
  state.selected.clear();
  state.anchor = null;
  draw();
}
