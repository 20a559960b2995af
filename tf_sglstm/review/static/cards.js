// Keeps the cards near the screen loaded, and keeps new captions from under a person's hands.
import { nearScreen, onScreen } from "./layout.js";
import { ask, inTurn } from "./server.js";
import { currentId, draftOf, draw, hasFocusIn, isBeingWritten, pictureOf, state } from "./state.js";

const MOST_AT_ONCE = 400;
let [isLoading, lastToldOf, whenGone] = [false, "", () => {}];
export const onGone = (step) => (whenGone = step);

const isBeingChanged = (id) => draftOf(id) !== undefined || state.saving.has(pictureOf(id));
const isAboutToBeJudged = (id) => id === currentId() || state.selected.has(id);

// A model's new caption waits in `newer` for as long as the person may be judging the old one.
export function take(card, isAskedFor = false) {
  const old = state.cards.get(card.id);
  const isRewritten = old?.source === "model" && card.source === "model" && old.caption !== card.caption;
  // A first caption or a writer's answer is awaited, so only the keyboard in the field holds it back.
  const isAwaited = !old?.caption || old.answer?.text !== card.answer?.text;
  if (isRewritten && !isAskedFor && (isAwaited ? hasFocusIn(card.id, "#caption") : isAboutToBeJudged(card.id))) {
    state.cards.set(card.id, { ...old, keywords: card.keywords, sentences: card.sentences, is_waiting: false, newer: card });
  } else state.cards.set(card.id, card);
  state.fresh.add(card.id);
}

// It must run in its turn. A card that is being changed stays as it is, unless `evenInUse`.
export async function loadCards(ids, evenInUse = false) {
  ids = ids.slice(0, MOST_AT_ONCE);
  const urgent = onScreen().filter((id) => (state.cards.get(id)?.state ?? "unreviewed") === "unreviewed");
  const { photos, steps } = await ask("/api/details", { ids, on_screen: urgent.slice(0, MOST_AT_ONCE) });
  state.steps = steps;
  for (const id of ids) state.fresh.add(id);
  for (const card of photos) if (evenInUse || !state.cards.has(card.id) || !isBeingChanged(card.id)) take(card);
  const found = new Set(photos.map(({ id }) => id));
  const gone = ids.filter((id) => !found.has(id) && !isBeingChanged(id) && !isBeingWritten(id));
  if (gone.length) whenGone(gone);
}

// After a change that may have touched any photo.
export async function reloadCards() {
  const inUse = [...state.cards.keys()].filter(isBeingChanged);
  const wanted = new Set([...inUse, ...nearScreen()]);
  state.fresh.clear();
  for (const id of state.cards.keys()) if (!wanted.has(id)) state.cards.delete(id);
  await loadCards([...wanted], true);
}

// They are asked for again when they are next near the screen.
export function markCardsStale() {
  state.fresh.clear();
  draw();
}

// Runs after each drawing.
export function keepCardsLoaded() {
  const near = nearScreen();
  for (const card of near.map((id) => state.cards.get(id))) {
    if (!card?.newer || isAboutToBeJudged(card.id) || isBeingChanged(card.id)) continue;
    state.cards.set(card.id, card.newer);
    draw();
  }
  const missing = () => nearScreen().filter((id) => !state.fresh.has(id));
  // The job captions what is on screen first, so it must hear of a scroll too.
  const waiting = onScreen().filter((id) => state.cards.get(id)?.is_waiting).join();
  const hasNews = state.status?.job.state === "running" && waiting && waiting !== lastToldOf;
  if (isLoading || state.cannotLoad || state.blocking || !(missing().length || hasNews)) return;
  [isLoading, lastToldOf] = [true, waiting];
  inTurn(() => loadCards(missing())).then((succeeded) => {
    [isLoading, state.cannotLoad] = [false, !succeeded];
    draw();
  });
}
