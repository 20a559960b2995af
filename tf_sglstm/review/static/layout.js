// Where the grid's tiles are. Only those near the screen exist in the page.
import { $, clamp, draw, state } from "./state.js";

export const GAP = 8;
export const [SMALLEST_TILE, LARGEST_TILE] = [90, 330];
const CAPTION_HEIGHT = 40;
const LEAST_FOR_CAPTIONS = 130;
const TALLEST = 15e6; // pixels. Firefox lays out nothing much taller, so a longer grid scrolls faster.
const FILMSTRIP = 14; // photos on each side of the current one

export function layout() {
  const { width, height, top, tile } = state.grid;
  const columns = Math.max(2, Math.floor((width - GAP) / (tile + GAP)));
  const tileWidth = Math.max(1, Math.floor((width - GAP) / columns - GAP));
  const hasCaptions = tile >= LEAST_FOR_CAPTIONS;
  const rowHeight = Math.round(tileWidth * 0.75) + (hasCaptions ? CAPTION_HEIGHT : 0) + GAP;
  const total = Math.ceil((state.ids?.length ?? 0) / columns) * rowHeight + GAP;
  const speed = total > TALLEST ? (total - height) / (TALLEST - height) : 1;
  const offset = top * speed;
  const first = Math.floor(offset / rowHeight) * columns;
  const last = Math.ceil((offset + height) / rowHeight) * columns;
  const page = Math.max(1, Math.floor(height / rowHeight)) * columns;
  return { columns, tileWidth, hasCaptions, rowHeight, height: Math.min(total, TALLEST), speed, offset, first, last, page };
}

export const between = (first, last) => state.ids?.slice(Math.max(0, first), last) ?? [];
export const filmstrip = () => [Math.max(0, state.index - FILMSTRIP), state.index + FILMSTRIP + 1];

// The most urgent come first.
export function onScreen() {
  const { first, last } = layout();
  const [start, end] = state.isLarge ? filmstrip() : [first, last];
  const from = clamp(state.index, start, end);
  return [...new Set([...between(state.index, state.index + 1), ...between(from, end), ...between(start, from)])];
}

export function nearScreen() {
  const { first, last, columns } = layout();
  const rows = state.isLarge ? [] : between(first - 2 * columns, last + 2 * columns);
  return [...new Set([...onScreen(), ...between(state.index - 2, state.index + 9), ...rows])];
}

export function isInSight(index) {
  const { columns, rowHeight, offset } = layout();
  const top = Math.floor(index / columns) * rowHeight;
  return top + rowHeight / 2 > offset && top + rowHeight < offset + state.grid.height + GAP;
}

function scrollTo(offset) {
  draw(); // The grid must have its height first.
  $("#grid").scrollTop = offset / layout().speed;
  state.grid.top = $("#grid").scrollTop;
  draw();
}

export function putOnTop(index) {
  const { columns, rowHeight } = layout();
  scrollTo(Math.floor(index / columns) * rowHeight);
}

export function reveal(index) {
  const { columns, rowHeight, offset } = layout();
  const top = Math.floor(index / columns) * rowHeight;
  scrollTo(clamp(offset, top + rowHeight + GAP - state.grid.height, top));
}

// The same photos stay on screen when the tiles or the window change their size.
export function resize(sizes) {
  const { first, rowHeight } = layout();
  const wasInSight = isInSight(state.index);
  Object.assign(state.grid, sizes);
  if (layout().rowHeight !== rowHeight || "tile" in sizes) {
    putOnTop(first);
    if (wasInSight) reveal(state.index);
  }
  draw();
}

export const hasPanel = () => $("#panel").offsetWidth > 0;
