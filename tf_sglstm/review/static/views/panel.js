// All about the current photo, beside the grid and the large view alike.
import { addKeywords, askWriter, judge, pick, removeKeyword, saveDraft, setDraft, showNewer, toggleSentence, together, withdraw } from "../decisions.js";
import { inOrder } from "../input.js";
import { focusPhotos } from "../keys.js";
import { search, setLarge } from "../list.js";
import { change, count, currentCard, currentId, draftOf, isUnsaved, questionOf, state } from "../state.js";
import { isRunning } from "../status.js";
import { Icon, Key, Thumbnail, capital, html, marked, onCardClick, onClick, onSubmit, stateOf } from "./parts.js";

// A day is 20190701, and may lack its day or its month.
function dayText(day) {
  const [year, month, date] = [Math.floor(day / 1e4), Math.floor(day / 100) % 100, day % 100];
  return new Date(year, Math.max(0, month - 1), date || 1).toLocaleDateString(undefined, { year: "numeric", month: month ? "long" : undefined, day: date ? "numeric" : undefined });
}

function authorText({ source, author, caption }) {
  const texts = {
    model: caption && `Written by ${author}`,
    replaced: `Written by ${author}, and changed by Replace`,
    approved: `Written by ${author}, and approved by a person`,
    typed: "Written by a person",
    rejected: "Rejected, so no caption is exported",
  };
  return texts[source] && `${texts[source]}.`;
}

// A textarea cannot mark words. So a copy of its text lies behind it, and also gives it its height.
function Caption({ card }) {
  const text = draftOf(card.id) ?? card.caption;
  const hint = card.error ? `Cannot be read: ${card.error}` : card.state === "rejected" ? card.rejected : isRunning() ? "Its caption is on its way" : "No caption yet";
  // The field keeps the focus when only the window has lost it.
  const onBlur = ({ target }) => document.activeElement !== target && saveDraft(card.id);
  return html`
    <div class="caption" data-state=${stateOf(card)}>
      <div aria-hidden="true">${marked(text || hint, card.doubtful)}${" "}</div>
      <textarea id="caption" aria-label="Caption" aria-describedby="doubts" rows="1" placeholder=${hint} value=${text} onInput=${({ target }) => setDraft(card.id, target.value)} onBlur=${onBlur} />
    </div>`;
}

function Fit({ card }) {
  const fit = Math.floor(100 * card.fit + 1e-9) / 100; // Rounded up, it could seem to reach a limit that it misses.
  return html`
    <div id="fit" class=${fit < card.least_fit ? "low" : ""}>
      <b>Fit ${fit.toFixed(2)}</b><span class="meter"><i style=${{ width: `${100 * fit}%` }} /></span>
      <p class="note">The chance that the whole caption is true.</p>
    </div>`;
}

function Writer({ card }) {
  const question = questionOf(card.id);
  if (!question) return html`<button id="write" onClick=${onCardClick(askWriter)}>Ask ${state.status.writer}<${Key} name="w" /></button>`;
  return html`
    <p id="question" class="callout ${question.error ? "bad" : ""}">
      ${!question.error && html`<span class="spinner" />`}
      <span>${question.error || `Waiting for ${state.status.writer}: ${Math.round(question.seconds)} s`}</span>
      <button onClick=${() => withdraw(question.step)}>${question.error ? "Dismiss" : "Cancel"}</button>
    </p>`;
}

const Offer = ({ card, text, children }) => html`<li><button onClick=${onCardClick(() => pick(card.id, text))}>${children}<span><span class="text">${text}</span>${card.answer?.text === text && html` <small>by ${card.answer.writer}</small>`}</span></button></li>`;

function Keywords({ card }) {
  const add = ({ text }, form) => {
    form.reset();
    if (text.trim()) addKeywords(card.id, text);
    focusPhotos();
  };
  return html`
    <h3>Keywords</h3>
    <ul class="keywords">
      ${card.keywords.map((word) => html`
        <li key=${word}>
          <button class="find" title="Search for it" onClick=${onClick(() => search({ query: word }))}>${word}</button>
          <button class="remove" aria-label="Remove the keyword ${word}" onClick=${onCardClick(() => removeKeyword(card.id, word))}><${Icon} name="rejected" /></button>
        </li>`)}
      <li key="" class="new">
        <form onSubmit=${onSubmit(add)}><input id="keyword" name="text" aria-label="Add a keyword" placeholder="Add a keyword" autocomplete="off" /><button aria-label="Add it"><${Icon} name="plus" /></button></form>
      </li>
    </ul>`;
}

function Sentence({ card, sentence, index }) {
  const choose = () => change({ sentence: index });
  const button = (scope, label, key, action) => html`<button data-scope=${action ?? scope} onClick=${onCardClick(() => [choose(), toggleSentence(scope, action)])}>${label}${key && index === state.sentence && html`<${Key} name=${key} />`}</button>`;
  const group = together(card, sentence);
  const verb = group.some(({ keep }) => keep) ? "Drop" : "Keep";
  return html`
    <li class="${index === state.sentence ? "chosen" : ""} ${sentence.keep ? "" : "dropped"}" onClick=${({ target }) => target.closest("button") || inOrder(choose)} onFocusIn=${() => inOrder(choose)}>
      <span class="text">${sentence.text}</span>
      <span class="verdict note">${capital(sentence.verdict)}${sentence.overruled && `, ${sentence.keep ? "kept" : "dropped"} by you`}</span>
      <span class="row">
        ${button("sentence", sentence.keep ? "Drop" : "Keep", "s")}
        ${group.length > 1 && button("description", `${verb} all ${group.length} sentences`, "d")}
        ${sentence.album_size > 1 && button("album", `${verb} under all ${count(sentence.album_size)} photos`, "b")}
        ${sentence.overruled && button("sentence", "Follow the audit", "", "follow_audit")}
      </span>
    </li>`;
}

function OwnText({ card }) {
  if (!state.status?.has_audit) return html`<h3>Its own text</h3><p class="quote">${card.sentences.map(({ text }) => text).join(" ")}</p>`;
  return html`
    <h3>Its own text</h3><p class="note">Retraining learns from the sentences that are kept.</p>
    <ul class="sentences">${card.sentences.map((sentence, index) => html`<${Sentence} key=${sentence.id} card=${card} sentence=${sentence} index=${index} />`)}</ul>`;
}

function Details({ card }) {
  const [shown, isModels] = [stateOf(card), !isUnsaved(card)];
  const cut = card.name.lastIndexOf("/");
  return html`
    <div class="title">
      <div><h2 id="name" data-name=${card.name}>${card.name.slice(cut + 1)}</h2><p class="note">${[card.name.slice(0, Math.max(0, cut)), card.taken && dayText(card.taken)].filter(Boolean).join(" · ")}</p></div>
      <span id="state" class="pill" data-state=${shown}>${capital(shown)}</span>
    </div>
    <${Caption} card=${card} />
    <p id="author" class="note">${isModels ? authorText(card) : "Enter saves it, and Esc brings back the stored caption."}${card.is_quick && isModels && !card.newer && ` It is a quick caption${isRunning() ? ", and the describer's is on its way" : ""}.`}</p>
    <p id="doubts" class="note">${isModels && card.doubtful.length > 0 && html`Doubtful: ${card.doubtful.map((phrase, index) => html`${index > 0 && ", "}<mark>${phrase}</mark>`)}`}</p>
    ${card.fit !== null && html`<${Fit} card=${card} />`}
    ${card.previous && html`<p id="previous-caption" class="note">Before: ${card.previous}</p>`}
    ${card.alternatives.length > 0 && html`
      <h3>Alternatives</h3>
      <ol class="offers alternatives">${card.alternatives.map((text, index) => html`<${Offer} key=${text} card=${card} text=${text}><${Key} name=${index + 1} /><//>`)}</ol>`}
    ${card.earlier.length > 0 && html`<h3>Earlier</h3><ul class="offers earlier">${card.earlier.map((text) => html`<${Offer} key=${text} card=${card} text=${text} />`)}</ul>`}
    ${state.status?.writer && html`<${Writer} card=${card} />`}
    <${Keywords} card=${card} />
    ${card.sentences.length > 0 && html`<${OwnText} card=${card} />`}
    ${card.writing && html`<h3>Writing in the photo</h3><p id="writing" class="quote">${card.writing}</p>`}`;
}

export function Panel() {
  const [id, card] = [currentId(), currentCard()];
  const canReset = card && (card.source !== "model" || card.answer || isUnsaved(card));
  return html`
    <aside id="panel" aria-label="The current photo">
      <div id="details" key=${id}>
        ${id && !state.isLarge && html`<button class="preview" aria-label="Open the large view" onClick=${onClick(() => setLarge(true))}><${Thumbnail} id=${id} /><span class="enlarge"><${Icon} name="enlarge" /></span></button>`}
        ${card && html`<${Details} card=${card} />`}
      </div>
      ${card?.newer && html`<p id="newer" class="callout"><span><b>A new caption has come.</b> ${card.newer.caption}</span><button onClick=${onCardClick(showNewer)}>Show it<${Key} name="c" /></button></p>`}
      ${id && html`
        <div class="actions">
          <button id="approve" class="approve" onClick=${onCardClick(() => judge("approve"))}><${Icon} name="approved" />Approve<${Key} name="a" /></button>
          <button id="reject" class="reject" onClick=${onCardClick(() => judge("reject"))}><${Icon} name="rejected" />Reject<${Key} name="r" /></button>
          <button id="reset" title="Back to the model's caption" aria-disabled=${!canReset} onClick=${onCardClick(() => judge("reset"))}>Reset<${Key} name="0" /></button>
        </div>`}
    </aside>`;
}
