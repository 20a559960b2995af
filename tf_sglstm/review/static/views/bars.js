// The bars that stay in view, and the notices.
import { judgeSelection, travel } from "../decisions.js";
import { inOrder } from "../input.js";
import { focusPhotos } from "../keys.js";
import { LARGEST_TILE, SMALLEST_TILE, resize } from "../layout.js";
import { search, selectAll, selectNone } from "../list.js";
import { change, count, draw, plural, state } from "../state.js";
import { isRunning, tellJob, totalOf } from "../status.js";
import { Icon, IconButton, Key, capital, html, onCardClick, onClick, onSubmit } from "./parts.js";

const ACTIVITIES = { Listing: "Looking for photos", Captioning: "Writing captions", Describing: "Describing the photos" };
export const open = (kind) => onClick(() => change({ dialog: { kind } }));

function onTyping({ target }) {
  change({ typed: target.value });
  if (!target.value && state.view.query) search({ query: "" });
}

function Progress({ status }) {
  const [total, { approved, edited, rejected }] = [totalOf(status), status.states];
  const part = (name) => html`<i class=${name} style=${{ width: `${(100 * status.states[name]) / (total || 1)}%` }} />`;
  return html`
    <div class="progress" title="${count(approved)} approved, ${count(edited)} edited, ${count(rejected)} rejected">
      <span id="reviewed"><b>${count(approved + edited + rejected)}</b> of ${count(total)} reviewed</span>
      <span class="meter">${["approved", "edited", "rejected"].map(part)}</span>
    </div>`;
}

function Travel({ action }) {
  const label = state.steps[action]?.[1];
  return html`<${IconButton} id=${action} icon=${action} label=${label ? `${capital(action)}: ${label}` : `Nothing to ${action}`} aria-disabled=${!label} onClick=${onClick(() => travel(action))} />`;
}

export function Bar() {
  const folder = state.status?.folder ?? "";
  return html`
    <header>
      <h1 title=${folder}><${Icon} name="photo" /><span>${folder.split("/").pop() || "Photos"}</span></h1>
      <form role="search" onSubmit=${onSubmit(({ query }) => [focusPhotos(), search({ query: query.trim() })])}>
        <button class="round" aria-label="Search" tabindex="-1"><${Icon} name="search" /></button>
        <input id="search" name="query" type="search" aria-label="Search" autocomplete="off" placeholder="Search things, words, people, places, dates" value=${state.typed} onInput=${onTyping} />
      </form>
      ${state.status && html`<${Progress} status=${state.status} />`}
      <${Travel} action="undo" /><${Travel} action="redo" />
      <button id="export" class="primary roomy" onClick=${open("export")}><${Icon} name="export" />Export</button>
      <${IconButton} id="menu" icon="menu" label="Menu" onClick=${open("menu")} />
    </header>`;
}

function Filters() {
  const { view, status, folders } = state;
  const counts = status ? { ...status.states, all: totalOf(status), changed: status.changed } : {};
  const labels = { all: "All", unreviewed: "Unreviewed", approved: "Approved", edited: "Edited", rejected: "Rejected" };
  if (counts.changed || view.state === "changed") labels.changed = "Changed";
  if (status?.has_audit) Object.assign(labels, { disputed: "Text dropped", overruled: "Overruled" });
  const titles = { changed: "Captions that the last retraining or change of names has changed", disputed: "Photos with text that the audit dropped", overruled: "Photos with sentences that you kept or dropped" };
  const sorts = { "": view.query ? "Best match first" : "Most doubtful first", ...((view.query || view.sort === "doubt") && { doubt: "Most doubtful first" }), newest: "Newest first", oldest: "Oldest first", name: "By name" };
  const choose = (name) => ({ target: { value } }) => inOrder(() => search({ [name]: value }));
  const isWhole = !view.query && !view.folder; // The counts are of the whole library.
  return html`
    <div class="chips" role="group" aria-label="Show">
      ${Object.entries(labels).map(([name, label]) => html`
        <button key=${name} data-state=${name} title=${titles[name]} aria-pressed=${view.state === name} onClick=${onClick(() => search({ state: name }))}>
          ${label}${isWhole && name in counts && html` <small>${count(counts[name])}</small>`}
        </button>`)}
    </div>
    ${folders.length > 0 && html`
      <select id="folder" aria-label="Folder" onChange=${choose("folder")}>
        <option value="" selected=${!view.folder}>All folders</option>
        ${folders.map(({ id, name, count: photos }) => html`<option value=${id} selected=${id === view.folder}>${name} (${count(photos)})</option>`)}
      </select>`}
    <select id="sort" aria-label="Sort" onChange=${choose("sort")}>
      ${Object.entries(sorts).map(([name, label]) => html`<option key=${name} value=${name} selected=${name === view.sort}>${label}</option>`)}
    </select>`;
}

const Selection = () => html`
  <${IconButton} id="select-none" icon="rejected" label="Select none" onClick=${onClick(selectNone)} />
  <b id="selected">${count(state.selected.size)} selected</b>
  <button class="approve" onClick=${onCardClick(() => judgeSelection("approve"))}><${Icon} name="approved" />Approve<${Key} name="a" /></button>
  <button class="reject" onClick=${onCardClick(() => judgeSelection("reject"))}><${Icon} name="rejected" />Reject<${Key} name="r" /></button>
  <button id="more" onClick=${open("selection")}>More…</button>`;

// Both have one height, so that selecting a photo moves none.
export function Toolbar() {
  const isSelecting = state.selected.size > 0;
  return html`<div id="toolbar" class=${isSelecting ? "selection" : ""}>${isSelecting ? html`<${Selection} />` : html`<${Filters} />`}</div>`;
}

export function Verdict() {
  const verdict = !state.hidesVerdict && state.status?.verdict;
  return html`
    ${verdict && html`<p id="verdict" class="strip ${verdict.use ? "good" : "bad"}"><span>${verdict.why}</span><${IconButton} icon="rejected" label="Hide the verdict" onClick=${() => change({ hidesVerdict: true })} /></p>`}
    ${state.note && html`<p id="reading" class="strip"><span>${state.note}${state.lookalikes.size > 0 && ` ${plural(state.lookalikes.size, "photo")} marked “similar” ${state.lookalikes.size === 1 ? "was" : "were"} found only by a likeness.`}</span></p>`}`;
}

function timeLeft(seconds) {
  if (seconds === null) return "";
  if (seconds < 50) return ", under a minute left";
  return `, about ${seconds < 5400 ? plural(Math.ceil(seconds / 60), "minute") : plural(Math.round(seconds / 3600), "hour")} left`;
}

function Job() {
  const { job, waiting } = state.status;
  if (isRunning()) {
    const doing = ACTIVITIES[job.activity] ?? (job.activity || (job.label === "Captioning" ? ACTIVITIES.Listing : job.label));
    const toGo = waiting > 0 && ["Captioning", "Describing"].includes(job.activity) ? `: ${count(waiting)} to go` : "";
    return html`<span class="spinner" /><span class="text">${doing}${toGo}${timeLeft(job.seconds_left)}</span><button id="cancel" class="link" onClick=${() => tellJob("cancel")}>Stop</button>`;
  }
  if (!["cancelled", "failed"].includes(job.state)) return null;
  const text = job.state === "failed" ? `${job.label} failed. ${job.error.replace(/^Error: /, "")}` : `${job.label} was stopped.`;
  return html`<span class="text ${job.state}">${text}</span>${(waiting > 0 || job.label !== "Retraining") && html`<button id="resume" class="link" onClick=${() => tellJob("refresh")}>Go on captioning</button>`}`;
}

export const Footer = () => html`
  <footer>
    <span id="count">${state.ids && plural(state.ids.length, "photo")}</span>
    ${state.ids?.length > 0 && !state.isLarge && html`<button id="select-all" class="link" onClick=${onClick(selectAll)}>Select all</button>`}
    ${state.isOutOfOrder && html`<button id="sort-again" class="link" title="New photos and captions move nothing until you ask" onClick=${onClick(() => search())}>Sort again</button>`}
    <span id="job" data-state=${state.status?.job.state}>${state.status && html`<${Job} />`}</span>
    ${!state.isLarge && html`<input class="roomy" type="range" aria-label="Size of the photos" min=${SMALLEST_TILE} max=${LARGEST_TILE} step="10" value=${state.grid.tile} onInput=${({ target }) => resize({ tile: Number(target.value) })} />`}
    <button class="link roomy" onClick=${open("keys")}>Keys</button>
  </footer>`;

export const Notices = () => html`
  <div class="notices">
    <div id="problems" role="alert">
      ${[...state.problems].slice(-3).map(([about, text]) => html`
        <p key=${about}><span>${text}</span><${IconButton} icon="rejected" label="Dismiss" onClick=${() => [state.problems.delete(about), draw()]} /></p>`)}
    </div>
    <p id="message" role="status">${state.blocking > 0 ? html`<span class="late">Working…</span>` : state.message && html`<span>${state.message}</span>`}</p>
  </div>`;
