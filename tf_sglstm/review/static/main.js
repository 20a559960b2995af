// Starts the page, and draws it.
import { keepCardsLoaded, markCardsStale } from "./cards.js";
import { isHolding, replay } from "./input.js";
import { focusPhotos, onKey, onMouseDown, onPaste } from "./keys.js";
import { resize } from "./layout.js";
import { followAddress, keepAddress } from "./list.js";
import { keepPicturesLoaded } from "./pictures.js";
import { inTurn, isBusy } from "./server.js";
import { $, drawWith, isUnsaved, state } from "./state.js";
import { refreshStatus } from "./status.js";
import { render } from "./vendor/preact.js";
import { Bar, Footer, Notices, Toolbar, Verdict } from "./views/bars.js";
import { Dialog } from "./views/dialogs.js";
import { Grid } from "./views/grid.js";
import { Large } from "./views/large.js";
import { Panel } from "./views/panel.js";
import { html } from "./views/parts.js";

const Page = () => html`
  <${Bar} />
  <main class=${state.isLarge ? "large" : state.selected.size ? "selecting" : ""}>
    <div class="photos">
      <div class="browse" inert=${state.isLarge}><${Toolbar} /><${Verdict} /><${Grid} /></div>
      ${state.isLarge && html`<${Large} />`}
    </div>
    <${Panel} />
    ${!state.dialog && html`<${Notices} />`}
  </main>
  <${Footer} />
  ${state.dialog && html`<${Dialog} key=${state.dialog.kind} />`}
`;

drawWith(() => {
  render(html`<${Page} />`, document.body);
  if (state.dialog && !$("dialog").open) $("dialog").showModal();
  if (!state.dialog && (document.activeElement === document.body || document.activeElement.closest("[inert]"))) focusPhotos();
  keepCardsLoaded();
  keepPicturesLoaded();
  keepAddress();
  document.body.ariaBusy = isBusy() || isHolding();
  queueMicrotask(replay);
});

let isByPointer = false;
document.addEventListener("keydown", (event) => [(isByPointer = false), onKey(event)]);
document.addEventListener("paste", onPaste);
document.addEventListener("mousedown", onMouseDown);
// A save may move a button while it is held down. The click is still that button's.
document.addEventListener("pointerdown", ({ target, pointerId }) => {
  isByPointer = true;
  target.closest("button")?.setPointerCapture(pointerId);
});
// A control that the mouse has used gives the keyboard back to the photos.
const giveBack = (selector) => () => isByPointer && !state.dialog && document.activeElement.matches(selector) && focusPhotos();
document.addEventListener("click", giveBack("button"));
document.addEventListener("change", giveBack("select, [type=range]"));
window.addEventListener("popstate", followAddress);
window.addEventListener("focus", () => [markCardsStale(), refreshStatus()]); // Another program may have been used.
window.addEventListener("beforeunload", (event) => {
  if (state.saving.size || isHolding() || [...state.cards.values()].some(isUnsaved)) event.preventDefault();
});

followAddress();
const measure = () => resize({ width: $("#grid").clientWidth, height: $("#grid").clientHeight });
measure();
new ResizeObserver(measure).observe($("#grid"));
inTurn(() => refreshStatus(0)); // The counts can wait for the first screen.
