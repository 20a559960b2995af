// Users' text reaches the page only through textContent and value, so it stays text.
const $ = (selector, within = document) => within.querySelector(selector);
const controls = $("#view");
let photos = [];
let [page, pages, count] = [0, 1, 0];
let [current, chosenSentence] = [0, 0];
const selected = new Map(); // from a photo's id to the caption that was showing
let queue = Promise.resolve();

const view = () => Object.fromEntries(new FormData(controls));
const cards = () => [...$("#photos").children];
const clone = (id) => $(id).content.firstElementChild.cloneNode(true);

function say(text, isError = false) {
  $("#message").textContent = text;
  $("#message").classList.toggle("error", isError);
}

async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const reply = await fetch(path, options).catch(() => {
    throw new Error("The app does not answer, so nothing was saved. Start sglstm-review again.");
  });
  const value = await reply.json().catch(() => ({ error: `The app answered ${reply.status}.` }));
  if (!reply.ok) throw new Error(value.error);
  return value;
}

// Steps run one after another, so quick key presses act in the order that they were typed.
function inTurn(step) {
  queue = queue.then(step).catch((error) => say(error.message, true));
}

async function load() {
  const query = new URLSearchParams({ ...view(), page });
  history.replaceState(null, "", `?${query}`);
  if (view().mode === "content" && view().query) say("Searching. The first search loads SigLIP, which takes a while.");
  const found = await ask(`/api/photos?${query}`);
  if (view().mode === "content" && view().query) say("");
  ({ photos, count } = found);
  pages = Math.max(1, Math.ceil(count / found.page_size));
  if (page >= pages) return turnTo(pages - 1);
  $("#photos").replaceChildren(...photos.map(makeCard));
  $("#count").textContent = `${count.toLocaleString("en")} photos`;
  $("#pages").textContent = `of ${pages.toLocaleString("en")}`;
  $("#page").value = page + 1;
  [$("#previous").disabled, $("#next").disabled] = [page === 0, page === pages - 1];
  choose(current);
  showSelection();
}

async function turnTo(number) {
  [page, current] = [Math.max(0, Math.min(number, pages - 1)), 0];
  await load();
  cards()[0]?.focus();
}

// The photos stay in their places until the next page or search, even if they leave the filter.
async function update() {
  const fresh = (await ask("/api/details", photos.map((photo) => photo.id))).photos;
  if (fresh.length !== photos.length) return load();
  const old = photos;
  photos = fresh;
  cards().forEach((card, index) => fill(card, photos[index], old[index].caption));
  choose(current);
}

function makeCard(photo, index) {
  const card = clone("#photo");
  $("img", card).src = `/photo/${photo.id}`;
  card.addEventListener("focusin", () => index === current || choose(index));
  $(".approve", card).onclick = () => inTurn(() => act("approve", index));
  $(".reject", card).onclick = () => inTurn(() => act("reject", index));
  $(".edit", card).onclick = () => $(".caption", card).focus();
  $(".select", card).onchange = () => toggleSelected(index);
  $(".caption", card).onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    card.focus();
  };
  // Leaving the field saves it too, so that a click elsewhere loses nothing.
  $(".caption", card).onblur = ({ target: { value } }) =>
    inTurn(() => photos[index]?.id === photo.id && value !== photos[index].caption && act("edit", index, { text: value }));
  fill(card, photo, "");
  return card;
}

function fill(card, photo, captionBefore) {
  const field = $(".caption", card);
  const tidy = (text) => text.trim().replace(/\s+/g, " ");
  if ([captionBefore, photo.caption].includes(tidy(field.value))) field.value = photo.caption; // Typing stays.
  field.placeholder = photo.error || (photo.state === "rejected" ? `Rejected: ${photo.model_caption}` : "No caption yet");
  card.dataset.state = photo.state;
  card.ariaLabel = photo.name;
  $("img", card).alt = photo.name;
  $(".name", card).textContent = photo.name;
  $(".state", card).textContent = photo.state;
  const showsModel = photo.fit !== null && photo.caption === photo.model_caption;
  $(".fit", card).textContent = showsModel ? `fit ${photo.fit.toFixed(2)}` : "";
  $(".previous", card).textContent = photo.previous ? `Before retraining: ${photo.previous}` : "";
  const index = () => cards().indexOf(card);
  const hadFocus = card.contains(document.activeElement);
  $(".alternatives", card).replaceChildren(...photo.alternatives.map((text) => {
    const item = document.createElement("li");
    const button = item.appendChild(document.createElement("button"));
    button.textContent = text;
    button.onclick = () => inTurn(() => act("edit", index(), { text }));
    return item;
  }));
  $(".sentences", card).replaceChildren(...photo.sentences.map((sentence) => makeSentence(photo, sentence)));
  if (hadFocus && !card.contains(document.activeElement)) card.focus();
}

function isKept(photo, sentence, scope) {
  const together = photo.sentences.filter((other) => other.description_id === sentence.description_id);
  return (scope === "sentence" ? [sentence] : together).some((each) => each.keep);
}

function makeSentence(photo, sentence) {
  const item = clone("#sentence");
  item.classList.toggle("dropped", !sentence.keep);
  $(".text", item).textContent = sentence.text;
  const yours = sentence.overruled ? `, ${sentence.keep ? "kept" : "dropped"} by you` : "";
  $(".verdict", item).textContent = `(${sentence.verdict}${yours})`;
  const several = photo.sentences.filter((other) => other.description_id === sentence.description_id).length > 1;
  const labels = { sentence: "sentence", description: several && "description", album: sentence.album_size > 1 && `under all ${sentence.album_size} photos` };
  for (const button of item.querySelectorAll("button")) {
    const { scope } = button.dataset;
    button.hidden = !labels[scope];
    button.textContent = `${isKept(photo, sentence, scope) ? "Drop" : "Keep"} ${labels[scope]}`;
    button.onclick = () => inTurn(() => toggleText(photo, sentence, scope));
  }
  return item;
}

function choose(index, sentence = index === current ? chosenSentence : 0) {
  current = Math.max(0, Math.min(index, photos.length - 1));
  chosenSentence = Math.max(0, Math.min(sentence, (photos[current]?.sentences.length ?? 0) - 1));
  cards().forEach((card, place) => {
    card.classList.toggle("current", place === current);
    card.querySelectorAll(".sentences li").forEach((item, n) => item.classList.toggle("chosen", n === chosenSentence));
  });
}

function move(step) {
  choose(current + step);
  cards()[current]?.focus();
}

async function change(body) {
  say("Saving…");
  try {
    const { message } = await ask("/api/change", body);
    await update();
    say(`${message}. Saved.`);
  } catch (error) {
    await update().catch(() => {});
    throw error;
  }
}

const act = (action, index, more) => change({ action, seen: { [photos[index].id]: photos[index].caption }, ...more });
const toggleText = (photo, sentence, scope) =>
  change({ action: isKept(photo, sentence, scope) ? "drop" : "keep", sentence_id: sentence.id, scope });
const hasSelection = () => $("#select-all").checked || selected.size > 0;

async function actOnSelection(action, more) {
  const target = selected.size && !$("#select-all").checked ? { seen: Object.fromEntries(selected) } : { view: view() };
  clearSelection();
  await change({ action, ...target, ...more });
}

function toggleSelected(index) {
  const { id, caption } = photos[index];
  if (!selected.delete(id)) selected.set(id, caption);
  showSelection();
}

function clearSelection() {
  selected.clear();
  $("#select-all").checked = false;
  showSelection();
}

function showSelection() {
  const all = $("#select-all").checked;
  cards().forEach((card, index) => {
    Object.assign($(".select", card), { checked: all || selected.has(photos[index].id), disabled: all });
  });
  $("#bulk").hidden = !hasSelection();
  $("#selected").textContent = `${(all ? count : selected.size).toLocaleString("en")} selected`;
}

async function judge(action) {
  if (hasSelection()) return actOnSelection(action);
  await act(action, current);
  move(1);
}

function toggleChosen(scope) {
  const sentence = photos[current].sentences[chosenSentence];
  return sentence && toggleText(photos[current], sentence, scope);
}

function takeAlternative(number) {
  const text = photos[current].alternatives[number - 1];
  return text && act("edit", current, { text });
}

const KEYS = {
  j: () => move(1),
  k: () => move(-1),
  n: () => turnTo(page + 1),
  p: () => turnTo(page - 1),
  h: () => choose(current, chosenSentence - 1),
  l: () => choose(current, chosenSentence + 1),
  a: () => judge("approve"),
  r: () => judge("reject"),
  s: () => toggleChosen("sentence"),
  d: () => toggleChosen("description"),
  b: () => toggleChosen("album"),
  x: () => toggleSelected(current),
  u: () => change({ action: "undo" }),
  1: () => takeAlternative(1),
  2: () => takeAlternative(2),
  3: () => takeAlternative(3),
};

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (key === "Escape" && target.matches(".caption")) target.value = photos[current].caption;
  if (key === "Escape") return cards()[current]?.focus();
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("input:not([type=checkbox]), textarea, select")) return;
  // These two act at once, or the letters typed next would count as keys.
  if (key === "/") controls.query.focus();
  else if (key === "e" && photos.length) $(".caption", cards()[current]).select();
  else if (KEYS[key]) inTurn(() => (photos.length || key === "u") && KEYS[key]());
  else return;
  event.preventDefault();
});

function search() {
  inTurn(() => {
    clearSelection();
    [page, current] = [0, 0];
    return load();
  });
}

const post = (path, body = {}) => inTurn(async () => {
  say("Working…");
  say((await ask(path, body)).message);
  await showStatus();
});
const onSubmit = (form, step) => form.addEventListener("submit", (event) => event.preventDefault() || step(new FormData(form)));

onSubmit(controls, () => search() || inTurn(() => cards()[0]?.focus()));
onSubmit($("#replace"), (data) => inTurn(() => actOnSelection("replace", Object.fromEntries(data))));
onSubmit($("#export"), (data) => post("/api/export", Object.fromEntries(data)));
controls.state.onchange = search;
$("#select-all").onchange = showSelection;
$("#undo").onclick = () => inTurn(KEYS.u);
$("#previous").onclick = () => inTurn(KEYS.p);
$("#next").onclick = () => inTurn(KEYS.n);
$("#page").onchange = ({ target: { value } }) => inTurn(() => turnTo(value - 1));
$("#retrain").onclick = () => post("/api/retrain");
$("#cancel").onclick = () => post("/api/cancel");
for (const button of document.querySelectorAll("[data-bulk]")) button.onclick = () => inTurn(() => actOnSelection(button.dataset.bulk));

let wasRunning = false;
async function showStatus() {
  const { folder, job, changed, verdict } = await ask("/api/status");
  const running = job.state === "running";
  $("#folder").textContent = folder;
  Object.assign($("#verdict"), { hidden: !verdict, textContent: verdict?.why, className: verdict?.use ? "good" : "bad" });
  [$("#retrain").disabled, $("#cancel").hidden] = [running, !running];
  const outcome = job.state === "finished" ? [`${changed} captions changed. To see them, choose “changed by retraining”.`] : job.lines.slice(-3);
  $("#job").textContent = [`${job.label}: ${job.state}`, ...outcome].join("\n");
  $("#job").hidden = job.state === "finished" && job.label !== "Retraining";
  // New captions appear in place. The list is sorted afresh only while nobody is typing.
  const isTyping = () => document.activeElement.matches(".caption");
  if (wasRunning && !running) inTurn(() => (isTyping() ? update() : load()));
  else if (running) inTurn(() => (photos.some((photo) => photo.caption) || isTyping() ? null : load()));
  wasRunning = running;
}

const opening = new URLSearchParams(location.search);
for (const name of ["state", "mode", "query"]) if (opening.has(name)) controls[name].value = opening.get(name);
page = Number(opening.get("page")) || 0;
inTurn(load);
inTurn(showStatus);
setInterval(() => wasRunning && showStatus().catch(() => {}), 1000);
window.addEventListener("focus", () => inTurn(() => update().then(showStatus))); // Another tab may have been used.
window.addEventListener("beforeunload", (event) => {
  if (cards().some((card, index) => $(".caption", card).value !== photos[index].caption)) event.preventDefault();
});
