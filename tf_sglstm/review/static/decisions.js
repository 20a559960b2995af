// Every change that a person can make. A change of one photo holds up only that photo's keys.
import { loadCards, reloadCards, take } from "./cards.js";
import { blocking } from "./input.js";
import { hasPanel, isInSight, layout, between } from "./layout.js";
import { move, returnTo, selectNone } from "./list.js";
import { ask, complain, inTurn, say } from "./server.js";
import { change, currentCard, draftOf, draw, hasFocusIn, isUnsaved, pictureOf, questionOf, state } from "./state.js";
import { refreshStatus, takeQuestions } from "./status.js";

const sent = new Map(); // by picture: the draft that is on its way

function accept({ message, has_changed, steps, questions }, unchanged = `${message}. Nothing changed.`) {
  state.steps = steps;
  state.problems.delete("last");
  say(!has_changed ? unchanged : `${message}. ${state.isAtEnd ? "That was the last photo" : "Saved"}.`);
  takeQuestions(questions);
  refreshStatus();
}

function save(id, body, usesDraft = true) {
  const [picture, draft, { name }] = [pictureOf(id), draftOf(id), state.cards.get(id)];
  state.saving.set(picture, (state.saving.get(picture) ?? 0) + 1);
  const copies = () => [...state.cards.keys()].filter((other) => pictureOf(other) === picture);
  inTurn(async () => {
    try {
      const reply = await ask("/api/change", { ...body, seen: { [id]: state.cards.get(id).caption } });
      for (const card of reply.photos) take(card, body.action === "reset");
      if (usesDraft && state.drafts.get(picture) === draft && !hasFocusIn(id, "#caption")) state.drafts.delete(picture);
      state.problems.delete(picture);
      accept(reply, `${name} is ${state.cards.get(id).state}. Nothing changed.`);
      if (copies().length > 1 || !reply.photos.length) await loadCards(copies(), true).catch(() => {});
    } catch (error) {
      const what = body.action === "add_keywords" ? `“${body.text}” for ${name}` : name; // They have no draft.
      complain(`Not saved: ${what}.${error.isStopped ? "" : ` ${error.message}`}`, picture);
      if (!error.isStopped) await loadCards([id], error.isConflict).catch(() => {});
    } finally {
      const left = state.saving.get(picture) - 1;
      if (left) state.saving.set(picture, left);
      else [state.saving, sent].forEach((each) => each.delete(picture));
    }
  });
  draw();
}

export function setDraft(id, text) {
  state.drafts.set(pictureOf(id), text);
  draw();
}

export function dropDraft(id) {
  state.drafts.delete(pictureOf(id));
  state.problems.delete(pictureOf(id));
  state.fresh.delete(id);
  draw();
}

export function saveDraft(id) {
  const [picture, text] = [pictureOf(id), draftOf(id)];
  if (text === undefined || sent.get(picture) === text) return;
  if (!isUnsaved(state.cards.get(id)) && !state.saving.has(picture)) return dropDraft(id);
  sent.set(picture, text);
  save(id, { action: "edit", text });
}

// It is a draft first, so that it is not lost if the save fails.
export function pick(id, text) {
  setDraft(id, text);
  saveDraft(id);
}

// `action` is approve, reject or reset. To approve a draft is to save it.
export function judge(action) {
  const card = currentCard();
  if (!card) return;
  if (action === "approve" && isUnsaved(card)) saveDraft(card.id);
  else if (action === "approve" && !card.caption && card.state === "unreviewed") return say("It has no caption to approve yet.");
  else save(card.id, { action, rejected: card.state === "rejected" ? card.rejected : null });
  if (action !== "reset") move(1);
}

export const addKeywords = (id, text) => save(id, { action: "add_keywords", text }, false);
export const removeKeyword = (id, text) => state.cards.get(id)?.keywords.includes(text) && save(id, { action: "remove_keyword", text }, false);

export function showNewer() {
  if (currentCard()?.newer) take(currentCard().newer, true);
  draw();
}

export function askWriter() {
  const card = currentCard();
  if (!state.status?.writer) return say("To ask a writer, start sglstm-review with --writer=URL and --writer_model=NAME.");
  if (questionOf(card.id)?.error === "") return say("The writer has not yet answered about this photo.");
  save(card.id, { action: "write" }, false);
}

export const withdraw = (step) => inTurn(async () => takeQuestions((await ask(`/api/withdraw/${step}`, {})).questions));

// A change that may touch any photo. Its body is made in its turn. Resolves to whether it succeeded.
export function changeMany(makeBody, then = () => {}) {
  return blocking(async () => {
    const body = makeBody();
    if (!body) return;
    const reply = await ask("/api/change", body).catch(async (error) => {
      await reloadCards().catch(() => {});
      throw error.isStopped ? error : new Error(`Nothing was changed. ${error.message}`);
    });
    state.isAtEnd = false;
    then(reply);
    await reloadCards();
    accept(reply);
  });
}

// The app acts on the captions that the page has shown, even if a model has written others since.
// A rejected tile shows none, so approving it brings none back.
function cardsIn(ids, action) {
  const [seen, unread] = [{}, []];
  for (const id of ids) {
    const card = state.cards.get(id);
    if (card && !(action === "approve" && card.state === "rejected")) seen[id] = card.caption;
    else unread.push(id);
  }
  return { seen, unread };
}

export function actOnSelection(action, more = {}) {
  const makeBody = () => {
    const unsaved = [...state.selected].map((id) => state.cards.get(id)).find((card) => card && isUnsaved(card));
    if (unsaved) throw new Error(`${unsaved.name} has text that is not saved. Save it, or press Esc in it.`);
    return state.selected.size > 0 && { action, ...cardsIn(state.selected, action), ...more };
  };
  state.dialog = null;
  changeMany(makeBody, selectNone);
}

// It asks first, unless all of them are in sight.
export function judgeSelection(action) {
  const { first, last } = layout();
  const inSight = between(first, last).filter((id, index) => state.selected.has(id) && isInSight(first + index));
  if (!state.isLarge && inSight.length === state.selected.size) actOnSelection(action);
  else change({ dialog: { kind: "confirm", action } });
}

export function travel(action) {
  const makeBody = () => (state.steps[action] ? { action, step: state.steps[action][0] } : say(`There is nothing to ${action}.`));
  changeMany(makeBody, ({ touched }) => returnTo(touched));
}

export const together = (card, sentence) => card.sentences.filter(({ description }) => description === sentence.description);

export function toggleSentence(scope, action) {
  const card = currentCard();
  const sentence = state.status?.has_audit && card?.sentences[state.sentence];
  if (!sentence) return;
  const isKept = (scope === "sentence" ? [sentence] : together(card, sentence)).some(({ keep }) => keep);
  changeMany(() => ({ action: action ?? (isKept ? "drop" : "keep"), target: sentence.id, scope }));
}

// On a narrow screen the grid has no panel, and the current photo may have been scrolled away.
export const isCurrentInSight = () => hasPanel() || isInSight(state.index);
