// The dialogs. `state.dialog` has the kind of the open one, and whatever it has loaded.
import { markCardsStale } from "../cards.js";
import { actOnSelection, changeMany, judgeSelection } from "../decisions.js";
import { KEYS } from "../keys.js";
import { refreshList } from "../list.js";
import { ask, complain, inTurn, say } from "../server.js";
import { change, count, draw, isUnsaved, plural, state } from "../state.js";
import { refreshStatus, tellJob } from "../status.js";
import { Notices, open } from "./bars.js";
import { IconButton, capital, html, marked, onClick, onSubmit } from "./parts.js";

const FORMATS = { csv: "CSV table", json: "JSON", parquet: "Parquet", html: "HTML gallery", xmp: "XMP sidecars, for photo managers", sidecars: "Text sidecars, for trainers", image_folder: "Hugging Face image folder" };
const PREVIEW_MS = 200;
const close = () => change({ dialog: null });
const fill = (target, values) => [Object.assign(target, values), draw()];
const Cancel = () => html`<button type="button" onClick=${close}>Cancel</button>`;

function Menu() {
  const { status, lost } = state;
  const item = (id, label, note, step) => html`<button id=${id} onClick=${step}><b>${label}</b><small>${note}</small></button>`;
  return html`
    <div class="menu">
      ${item("open-export", "Export…", "To sidecars, a table or a gallery", open("export"))}
      ${item("open-replace", "Replace…", "Change words in many captions", open("replace"))}
      ${status?.has_names && item("open-names", "Names…", "What this collection has learned", open("names"))}
      ${lost.length > 0 && item("open-lost", `${plural(lost.length, "photo")} not found…`, "Their decisions are kept", open("lost"))}
      ${item("refresh", "Look for new photos", "And caption them", () => tellJob("refresh"))}
      ${item("retrain", "Retrain", "Teach the model your corrections", () => tellJob("retrain"))}
      ${item("open-keys", "Keys…", "Review without the mouse", open("keys"))}
    </div>`;
}

function Keys() {
  const rows = KEYS.filter(({ needs }) => !needs || state.status?.[needs]);
  const table = (group) => html`
    <table><caption>${group}</caption><tbody>
      ${rows.filter((row) => row.group === group).map(({ shown, does }) => html`<tr><th scope="row">${shown.map((key) => html`<kbd>${key}</kbd>`)}</th><td>${does}</td></tr>`)}
    </tbody></table>`;
  return html`<div class="keys">${[...new Set(rows.map(({ group }) => group))].map(table)}</div>
    <p class="note">In the grid, a, r and 0 act on the selection if there is one. Shift and Enter starts a new line in a caption.</p>`;
}

function Confirm({ dialog: { action } }) {
  const effects = { approve: "Their captions then count as read, and no model changes them. Rejected ones stay rejected.", reject: "They then have no caption.", reset: "They get the model's captions back." };
  const waiting = action === "approve" && state.status?.waiting;
  return html`
    <p>Some of them are off the screen. ${effects[action]} One Undo takes it all back.</p>
    ${waiting > 0 && html`<p class="callout warning">${plural(waiting, "photo")} in the library still ${waiting === 1 ? "waits" : "wait"} for the model. An approved caption stays as it is now.</p>`}
    <p class="buttons"><${Cancel} /><button id="confirm" class="primary" autofocus onClick=${onClick(() => state.dialog && actOnSelection(action))}>${capital(action)} ${count(state.selected.size)}</button></p>`;
}

function Selection() {
  const form = (id, action, label, placeholder, button) => html`
    <form id=${id} onSubmit=${onSubmit(({ text }) => actOnSelection(action, { text }))}>
      <label for="${id}-text">${label}</label>
      <p class="row"><input id="${id}-text" name="text" placeholder=${placeholder} autocomplete="off" required /><button>${button}</button></p>
    </form>`;
  const button = (action, label) => html`<button data-action=${action} onClick=${() => actOnSelection(action)}>${label}</button>`;
  return html`
    ${form("tag", "add_keywords", "Add keywords to them", "beach, holiday", "Add")}
    ${state.status?.has_names && form("teach", "teach", "Teach the name of what they show, as a sentence would have it", "Biscuit, or the Old Mill", "Teach")}
    <h3>Their captions</h3>
    <p class="row"><button onClick=${open("replace")}>Replace words…</button><button data-action="reset" onClick=${() => [close(), judgeSelection("reset")]}>Reset to the model's</button></p>
    ${state.status?.has_audit && html`<h3>Their own text</h3><p class="row">${button("keep", "Keep it")}${button("drop", "Drop it")}${button("follow_audit", "Follow the audit")}</p>`}`;
}

function Replace({ dialog }) {
  const ids = () => (state.selected.size ? [...state.selected] : state.ids);
  const preview = ({ currentTarget: form }) => {
    const wanted = { action: "replace", ...Object.fromEntries(new FormData(form)) };
    clearTimeout(dialog.timer);
    const load = async () => {
      const found = await ask("/api/preview", { ...wanted, unread: ids() }).catch((error) => ({ error: error.message }));
      if (dialog.wanted === wanted) fill(dialog, { found });
    };
    fill(dialog, { wanted, found: null, timer: wanted.find.trim() && setTimeout(() => inTurn(load), PREVIEW_MS) });
  };
  const { wanted, found } = dialog;
  // Only what has been previewed can be replaced.
  const replace = async (_, form) => {
    if (!found?.ids?.length) return;
    fill(dialog, { found: null });
    const shown = Object.fromEntries(found.rows.map(({ id, before }) => [id, before]));
    const succeeded = await changeMany(() => ({ ...wanted, seen: shown, unread: found.ids.filter((id) => !(id in shown)) }), close);
    if (!succeeded) preview({ currentTarget: form });
  };
  const scope = state.selected.size ? `the ${count(state.selected.size)} selected` : `the ${plural(state.ids.length, "photo")} on show`;
  return html`
    <form id="replace" onInput=${preview} onSubmit=${onSubmit(replace)}>
      <p class="row"><label>Find<input name="find" autocomplete="off" autofocus /></label><label>Replace with<input name="text" autocomplete="off" /></label></p>
      <p class="note">It changes whole words, in ${scope}. It approves nothing.</p>
      <p id="preview-count" role="status">${found ? (found.error ?? `${plural(found.ids.length, "caption")} would change${found.ids.length > found.rows.length ? `. These are the first ${found.rows.length}` : ""}.`) : wanted?.find.trim() && "Looking…"}</p>
      <ul id="preview" class="list" tabindex="0" aria-label="Preview">
        ${found?.rows?.map(({ id, name, before, after }) => html`
          <li key=${id}><img src="/photo/small/${id}" alt="" loading="lazy" /><div><small>${name}</small><del>${marked(before, [wanted.find.trim()])}</del><ins>${marked(after, [wanted.text.trim()])}</ins></div></li>`)}
      </ul>
      <p class="buttons"><${Cancel} /><button id="replace-in" class="primary" disabled=${!found?.ids?.length}>Replace${found?.ids?.length > 0 && ` in ${plural(found.ids.length, "caption")}`}</button></p>
    </form>`;
}

// An export outlasts its dialog. Its outcome is shown in the one that is open, or else in the next.
const delivery = { isBusy: false, done: null, shownIn: null };

function Export({ dialog }) {
  const { approved = 0, edited = 0, rejected = 0, unreviewed = 0 } = state.status?.states ?? {};
  const { kind = "csv", unreviewed_too: isAll } = dialog.wanted ?? {};
  const deliver = async (wanted) => {
    state.problems.delete("export");
    fill(delivery, { isBusy: true, done: null });
    await inTurn(() => {}); // The saves go first. The export itself may take minutes, and holds up none.
    const unsaved = [...state.cards.values()].find(isUnsaved);
    const refusal = unsaved && { error: `${unsaved.name} has text that is not saved, so nothing was exported.` };
    const done = refusal || (await ask("/api/export", wanted).catch((error) => ({ error: error.message })));
    fill(delivery, { isBusy: false, done, shownIn: null });
    if (!delivery.shownIn) done.error ? complain(done.error, "export") : say(done.message);
    [markCardsStale, refreshList, refreshStatus].forEach((step) => step());
  };
  const [{ isBusy }, done] = [delivery, (delivery.shownIn ??= dialog) === dialog && delivery.done];
  const waiting = isAll && state.status?.waiting;
  return html`
    <form id="exporting" onChange=${({ currentTarget: form }) => fill(dialog, { wanted: Object.fromEntries(new FormData(form)) })} onSubmit=${onSubmit(deliver)}>
      <label>Format<select name="kind" autofocus>${Object.entries(FORMATS).map(([name, label]) => html`<option value=${name} selected=${name === kind}>${label}</option>`)}</select></label>
      ${kind === "sidecars" && html`<label>Their names end in<input name="extension" defaultValue=${state.status?.extension} required /></label>`}
      <label class="tick"><input name="unreviewed_too" type="checkbox" checked=${Boolean(isAll)} />Unreviewed captions too</label>
      ${["xmp", "sidecars"].includes(kind) && html`<label class="tick"><input name="replace_descriptions" type="checkbox" />Replace a person's text in sidecars</label>`}
      <p id="export-counts" role="status">This exports ${plural(approved + edited, "reviewed caption")}${isAll && ` and up to ${count(unreviewed)} unreviewed`}. It leaves out ${!isAll && `${count(unreviewed)} unreviewed and `}${count(rejected)} rejected.</p>
      ${["xmp", "sidecars", "image_folder"].includes(kind) && html`<p class="note">What an earlier export wrote there is brought up to date, or withdrawn if its fit is now too low.</p>`}
      ${waiting > 0 && html`<p class="callout warning">${plural(waiting, "photo")} still ${waiting === 1 ? "waits" : "wait"} for the model. Export again later to bring those up to date.</p>`}
      <div id="exported" role="status">${done && html`<p class="callout ${done.error ? "bad" : "good"}">${done.error ?? done.message}</p>`}</div>
      <p class="buttons">
        ${done && done.file && html`<a id="download" href="/exports/${done.file}" download>Download ${done.file}</a>`}
        <button class="primary" disabled=${isBusy}>${isBusy ? "Exporting…" : "Export"}</button>
      </p>
    </form>`;
}

function Names({ dialog }) {
  const load = () => inTurn(async () => fill(dialog, await ask("/api/names")));
  dialog.loading ??= load();
  const rename = (target, text) => changeMany(() => ({ action: "rename", target, text })).then(load);
  return html`
    <p class="note">What this collection has learned from its text and your captions. To teach a name, select a few photos of it and choose More.</p>
    ${dialog.names?.length === 0 && html`<p>It has learned no names yet.</p>`}
    <ul id="names" class="list">
      ${dialog.names?.map(({ id, name, count: photos, examples }) => html`
        <li key="${id} ${name}">
          <span class="examples">${examples.map((each) => html`<img src="/photo/small/${each}" alt="" loading="lazy" />`)}</span>
          <form class="row" onSubmit=${onSubmit(({ text }) => rename(id, text))}>
            <input name="text" aria-label="Name" defaultValue=${name} required /><small>${plural(photos, "photo")}</small>
            <button>Rename</button><button type="button" class="reject" onClick=${() => rename(id, "")}>Remove</button>
          </form>
        </li>`)}
    </ul>`;
}

const Lost = () => html`
  <p class="note">These decisions are kept. Each applies again when its picture is back in the folder, under any name.</p>
  <ul id="lost" class="list" tabindex="0" aria-label="Decisions">
    ${state.lost.map(({ last_name, source, text }) => html`<li><div><small>${last_name} · ${source}</small>${text}</div></li>`)}
  </ul>`;

export function Dialog() {
  const { dialog } = state;
  const selected = plural(state.selected.size, "photo");
  const [title, Content] = {
    menu: ["Menu", Menu],
    keys: ["Keys", Keys],
    confirm: [`${capital(dialog.action ?? " ")} ${selected}?`, Confirm],
    selection: [`${selected} selected`, Selection],
    replace: ["Replace words", Replace],
    export: ["Export", Export],
    names: ["Names", Names],
    lost: ["Photos that are not found", Lost],
  }[dialog.kind];
  // Only a press on the backdrop reaches the dialog itself.
  return html`
    <dialog class=${dialog.kind} aria-labelledby="dialog-title" onCancel=${close} onPointerDown=${({ target, currentTarget }) => target === currentTarget && close()}>
      <div>
        <div class="title"><h2 id="dialog-title">${title}</h2><${IconButton} id="close" icon="rejected" label="Close" onClick=${close} /></div>
        <${Content} dialog=${dialog} />
        <${Notices} />
      </div>
    </dialog>`;
}
