// One photo, as large as it goes, above a strip of its neighbours.
import { between, filmstrip } from "../layout.js";
import { goTo, move, setLarge, toggleSelected } from "../list.js";
import { hasFailed, sourceOf } from "../pictures.js";
import { count, currentCard, currentId, state } from "../state.js";
import { pan, toggleZoom, zoomBy } from "../zoom.js";
import { Badge, Icon, IconButton, Thumbnail, html, onClick } from "./parts.js";

const [LEAST_DRAG, LEAST_SWIPE, FRAME_WIDTH] = [5, 60, 76]; // pixels
let drag = null;

const pointer = {
  onPointerDown(event) {
    if (event.button) return;
    drag = { startX: event.clientX, startY: event.clientY, x: event.clientX, y: event.clientY };
    event.currentTarget.setPointerCapture(event.pointerId);
  },
  onPointerMove({ clientX: x, clientY: y }) {
    if (!drag) return;
    pan(x - drag.x, y - drag.y);
    Object.assign(drag, { x, y });
  },
  onPointerUp(event) {
    if (!drag) return;
    const [across, down] = [event.clientX - drag.startX, event.clientY - drag.startY];
    drag = null;
    if (Math.hypot(across, down) < LEAST_DRAG) toggleZoom(event);
    else if (!state.zoom && Math.abs(across) > LEAST_SWIPE) onClick(() => move(-Math.sign(across)))();
  },
  onPointerCancel: () => (drag = null),
  onWheel(event) {
    event.preventDefault();
    zoomBy(Math.exp(-event.deltaY / 400), event);
  },
};

// The keyboard has the arrows for this, so it is no stop for Tab or for a screen reader.
function Filmstrip() {
  const [start, end] = filmstrip();
  const frame = (id, place) => html`
    <div key=${id} class="frame ${id === currentId() ? "current" : ""}" data-state=${state.cards.get(id)?.state} style=${{ translate: `${(start + place - state.index) * FRAME_WIDTH}px` }} onClick=${onClick(() => goTo(state.ids.indexOf(id)))}>
      <${Thumbnail} id=${id} />${state.cards.has(id) && html`<${Badge} card=${state.cards.get(id)} />`}
    </div>`;
  return html`<div class="filmstrip" aria-hidden="true">${between(start, end).map(frame)}</div>`;
}

export function Large() {
  const [id, { zoom }] = [currentId(), state];
  const source = zoom ? sourceOf(id, "full", "large", "small") : sourceOf(id, "large", "small");
  const style = { transform: zoom ? `translate(${zoom.x}px, ${zoom.y}px) scale(${zoom.scale})` : "" };
  return html`
    <section id="large" aria-label="Large view">
      <div class="controls">
        <button id="back" onClick=${onClick(() => setLarge(false))}><${Icon} name="grid" />Grid</button>
        <button id="select" aria-pressed=${state.selected.has(id)} onClick=${onClick(() => toggleSelected())}><span class="check"><${Icon} name="approved" /></span>${state.selected.size ? `${count(state.selected.size)} selected` : "Select"}</button>
        <span id="place">${count(state.index + 1)} of ${count(state.ids.length)}</span>
        <${IconButton} icon="minus" label="Zoom out" aria-disabled=${!zoom} onClick=${() => zoomBy(1 / 1.5)} />
        <button id="zoom" title="Zoom in, or fit the photo to the window" onClick=${() => toggleZoom()}>${zoom ? `${zoom.scale.toFixed(1)}×` : "Whole"}</button>
        <${IconButton} icon="plus" label="Zoom in" onClick=${() => zoomBy(1.5)} />
      </div>
      <div id="stage" class=${zoom ? "zoomed" : ""} tabindex="0" role="group" aria-label="The photo" ...${pointer}>
        ${source ? html`<img key=${id} src=${source} alt=${currentCard()?.name ?? ""} style=${style} draggable=${false} />` : hasFailed(id) && html`<p>This photo cannot be read, or its file has moved.</p>`}
      </div>
      <${IconButton} id="previous" icon="left" label="Previous photo" onClick=${onClick(() => move(-1))} />
      <${IconButton} id="next" icon="right" label="Next photo" onClick=${onClick(() => move(1))} />
      <${Filmstrip} />
    </section>`;
}
