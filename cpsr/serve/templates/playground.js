
// The rest is the server's page: the text and its history, corrections, and the search.

const byId = (id) => document.getElementById(id);
const [form, box, finder, selected] = ["form", "text", "finder", "selected"].map(byId);
const MOST_CHARACTERS = Number(form.dataset.most);
const MOST_LISTED = 200;
const file = form.dataset.file;
const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const isolated = (text) => `\u2068${text}\u2069`;

// What the tab remembers. Whatever its storage has no room for lasts only until a reload.
const unstored = new Map();

function recall(key) {
  try {
    return unstored.get(key) ?? JSON.parse(sessionStorage.getItem(key));
  } catch {
    return null;
  }
}

function remember(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
    unstored.delete(key);
  } catch {
    unstored.set(key, value);
  }
}

// Each entry in the tab's history has the text that was linked in it, and maybe an edit of that.
const entry = () => history.state;
const editKey = (id = entry().id) => `edit ${id}`;
const newEntry = (text) => ({ id: `${Date.now()} ${Math.random()}`, text, name: null });
// An answer is shown only if nothing newer has been asked for.
let latest = 0;
let searches = 0;

async function ask(path, body) {
  const own = { corrections: recall("corrections") ?? [], key: recall("key") ?? "" };
  const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
  const response = await fetch(`page/${path}`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ ...own, ...body }, wellFormed),
  }).catch(() => Promise.reject(new Error("the server did not answer")));
  const answer = await response.json().catch(() => ({ problem: `the server answered ${response.status}` }));
  if (answer.problem) throw new Error(answer.problem);
  byId("warning").textContent = answer.warning
    ? `An overlay file cannot be read, so its last good version is in use: ${answer.warning}`
    : "";
  return answer;
}

async function whileBusy(promise) {
  document.body.classList.add("busy");
  try {
    return await promise;
  } finally {
    document.body.classList.remove("busy");
  }
}

// Show the count of characters, and the links only if they are those of the text in the box.
function showForm() {
  const count = box.value.length - (box.value.match(/[\u{10000}-\u{10ffff}]/gu)?.length ?? 0);
  const excess = count - MOST_CHARACTERS;
  const isEdited = box.value !== entry().text;
  byId("count").textContent = count ? `${plural(count, "character")}. ` : "";
  byId("problem").textContent = excess > 0 ? `The text is ${plural(excess, "character")} too long. Link it in parts.` : "";
  byId("link").disabled = excess > 0;
  linked.hidden = isEdited || !linked.firstChild;
  byId("edited").hidden = !isEdited || !entry().text;
  byId("elsewhere").hidden = isEdited || !recall(editKey(recall("last edit")));
}

function setEdit(text, id = entry().id) {
  remember(editKey(id), text);
  if (text !== null) remember("last edit", id);
}

function noteEdit() {
  setEdit(box.value === entry().text ? null : box.value);
  showForm();
}

// Show an answer, with the card of the name that was chosen, and leave the page where it is.
function showAnswer(answer, name) {
  // The header may grow, as with the first correction. The text must not move under the reader.
  const top = linked.hidden ? 0 : linked.getBoundingClientRect().top;
  linked.innerHTML = answer.html;
  box.rows = 3;
  showForm();
  prepareNames();
  const isNamed = (card) => card.dataset.name.toLowerCase() === name?.toLowerCase();
  const card =
    all(".card").find((each) => each.dataset.name === name) ??
    all(".card").find((each) => isNamed(each) || all("option", each).some(({ value }) => value === name));
  listCorrections(answer.corrections);
  if (top < 0) scrollBy(0, linked.getBoundingClientRect().top - top);
  if (card) {
    const tags = all(`mark[data-card="${card.id}"] > .tag`);
    opener = tags.find((tag) => tag.getBoundingClientRect().top >= 0) ?? tags.at(-1);
    makeTabStop(opener);
    showCard(card);
  }
}

async function link(text, beforeShowing) {
  const request = ++latest;
  try {
    const answer = await whileBusy(ask("link", { text }));
    if (request !== latest) return;
    beforeShowing?.();
    showAnswer(answer, isNarrow() ? null : entry().name);
  } catch (error) {
    if (request === latest) byId("problem").textContent = `Not linked: ${error.message}.`;
  }
}

function restoreEntry() {
  latest++;
  if (!entry()) history.replaceState(newEntry(""), "");
  finder.close();
  linked.replaceChildren();
  box.value = recall(editKey()) ?? entry().text;
  box.rows = entry().text ? 3 : 10;
  showForm();
  if (entry().text) link(entry().text);
  else box.focus();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  const text = box.value;
  link(text, () => {
    setEdit(null);
    if (text !== entry().text) history.pushState(newEntry(text), "");
    checked = 0;
    noteEdit();
  });
});
box.addEventListener("input", noteEdit);
box.addEventListener("keydown", (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("link").click();
});
one("button", byId("edited")).addEventListener("click", () => {
  box.value = entry().text;
  noteEdit();
  box.focus();
});
one("button", byId("elsewhere")).addEventListener("click", () => {
  box.value = recall(editKey(recall("last edit")));
  setEdit(null, recall("last edit"));
  noteEdit();
  box.focus();
});
let noting;
linked.addEventListener("chosen", ({ detail: card }) => {
  // Browsers limit how often the history may be changed.
  const id = entry().id;
  clearTimeout(noting);
  noting = setTimeout(() => {
    if (entry().id === id) history.replaceState({ ...entry(), name: card?.dataset.name }, "");
  }, 100);
});
addEventListener("beforeunload", (event) => {
  if ([...unstored].some(([key, value]) => value && key !== "last edit")) event.preventDefault();
});

// Corrections

const updatesOf = (corrections) => corrections.map(({ line }) => JSON.parse(line));
const undo = (remove, restore) => change("undo", { remove: updatesOf(remove), restore: updatesOf(restore) });

function listCorrections(corrections) {
  const list = byId("corrections");
  const download = one("a", list);
  list.hidden = !corrections.length;
  one("summary", list).textContent =
    `${plural(corrections.length, "correction")}, ${file ? `saved in ${isolated(file)}` : "in this tab only"}`;
  URL.revokeObjectURL(download.href);
  download.href = URL.createObjectURL(new Blob(corrections.map(({ line }) => `${line}\n`)));
  const rows = corrections.slice(-MOST_LISTED).reverse().map((each) => {
    const button = element("button", { ariaLabel: `Remove: ${each.says}`, onclick: () => undo([each], []) }, "Remove");
    return element("li", {}, element("span", {}, each.says, element("code", {}, each.line)), button);
  });
  if (corrections.length > MOST_LISTED) rows.push(element("li", {}, "The older ones are in the download."));
  one("ul", list).replaceChildren(...rows);
}

function announce({ added, removed }) {
  const sentences = [...added.map(({ says }) => says), ...removed.map(({ says }) => `No longer: ${says}`)];
  if (!sentences.length) return showNotice(false, element("p", {}, "That is so already, and nothing was changed."));
  if (sentences.length > 4) sentences.splice(3, Infinity, `and ${sentences.length - 3} more`);
  showNotice(
    false,
    element("p", {}, element("b", {}, "Linked again. "), "From now on, in every text:"),
    element("ul", {}, ...sentences.map((each) => element("li", {}, each))),
    added.length ? element("pre", {}, added.map(({ line }) => line).join("\n")) : "",
    element(
      "p",
      {},
      file ? `Saved in ${isolated(file)}. ` : "Kept in this tab only; nothing was saved. ",
      element("button", { onclick: () => undo(added, removed) }, "Undo"),
    ),
  );
}

async function change(path, body) {
  if (document.body.classList.contains("busy")) return;
  const request = ++latest;
  const name = body.name ?? one(".card.chosen")?.dataset.name;
  try {
    const answer = await whileBusy(ask(path, { text: entry().text, ...body }));
    if (!file) remember("corrections", updatesOf(answer.corrections));
    if (request !== latest) return;
    finder.close();
    showAnswer(answer, name);
    announce(answer);
    if (body.entity && one(".card.chosen.unlinked")) {
      one("#notice").append(element("p", { className: "alert" }, "Even so, it stays under the cut-off in this text."));
    }
    one("#notice button")?.focus({ preventScroll: true });
  } catch (error) {
    const problem = `Nothing was changed: ${error.message}.`;
    if (finder.open) byId("finder-problem").textContent = problem;
    else if (linked.hidden) byId("problem").textContent = problem;
    else showNotice(true, element("p", {}, problem));
  }
}

// The search, for a name that has a card and for one that was missed

function foundRow(title, about, label, choice) {
  const onclick = () => {
    const name = byId("finder-name").value.trim();
    if (name) change("correct", { name, ...choice });
    else byId("finder-problem").textContent = "First type the name as the text has it.";
  };
  const described = element("span", {}, element("bdi", { className: "title" }, title), element("small", {}, about));
  return element("li", {}, described, element("button", { ariaLabel: `${label} ${title}`, onclick }, label));
}

async function search() {
  const request = ++searches;
  const query = byId("query").value.trim();
  try {
    const answer = query ? await ask("search", { query }) : { found: [] };
    if (request !== searches) return;
    const rows = answer.found.map(({ entity, in_links }) => {
      const about = [entity.type !== "other" && entity.type, entity.id ?? entity.qid, `linked from ${plural(in_links, "page")}`];
      return foundRow(entity.title, about.filter(Boolean).join(" · "), "Choose", { entity: entity.key });
    });
    byId("found-count").textContent = query ? `${rows.length || "None"} found` : "";
    if (answer.is_free) {
      rows.push(foundRow(query, "Not in the KB? Add it as a new entity with this title.", "Add", { entity: query, is_new: true }));
    }
    byId("finder-problem").textContent = "";
    byId("found").replaceChildren(...rows);
  } catch (error) {
    byId("finder-problem").textContent = `The search failed: ${error.message}.`;
  }
}

function openFinder(name, isFixed) {
  Object.assign(byId("finder-name"), { value: name, readOnly: isFixed });
  byId("query").value = name;
  byId("found").replaceChildren();
  finder.showModal();
  byId("query").select();
  byId(name ? "query" : "finder-name").focus();
  search();
}

let typing;
function searchSoon() {
  clearTimeout(typing);
  typing = setTimeout(search, 150);
}
byId("query").addEventListener("input", searchSoon);
byId("finder-name").addEventListener("input", ({ target }) => {
  byId("query").value = target.value;
  searchSoon();
});
byId("cancel").addEventListener("click", () => finder.close());

// The selected words of the text, without the tags among them or punctuation around them.
function selectedName() {
  const selection = getSelection();
  if (selection.isCollapsed || !one(".text")?.contains(selection.getRangeAt(0).commonAncestorContainer)) return "";
  const words = selection.getRangeAt(0).cloneContents();
  for (const tag of all(".tag", words)) tag.remove();
  const name = words.textContent.replace(/\s+/g, " ").replace(/^[ "“‘(«]+|[ "”’»,;:.،]+$/g, "");
  return name.length <= 200 ? name : "";
}

document.addEventListener("selectionchange", () => {
  const name = selectedName();
  selected.hidden = !name;
  if (!name) return;
  const { left, bottom } = getSelection().getRangeAt(0).getBoundingClientRect();
  selected.value = name;
  selected.textContent = `Link “${isolated(name)}”`;
  // Clear of the handles with which a phone adjusts a selection.
  selected.style.top = `${scrollY + bottom + (isNarrow() ? 28 : 8)}px`;
  selected.style.left = `${Math.max(8, Math.min(left, document.documentElement.clientWidth - selected.offsetWidth - 8))}px`;
});
// Pressing the button would clear the selection, and so hide the button before its click.
selected.addEventListener("pointerdown", (event) => event.preventDefault());
selected.addEventListener("click", () => openFinder(selected.value, false));

Object.assign(actions, {
  choose: (button) => change("correct", { name: nameOn(button.closest(".card")), entity: button.dataset.entity }),
  unlink: (button) => change("correct", { name: nameOn(button.closest(".card")), entity: null }),
  search: (button) => openFinder(nameOn(button.closest(".card")), true),
  missed: () => openFinder(selectedName(), false),
});

// A server that is open to other machines prints its address with the key that saving needs.
function start() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key) {
    remember("key", key);
    history.replaceState(entry(), "", location.pathname);
  }
  restoreEntry();
}
addEventListener("popstate", start);
start();
