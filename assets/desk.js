// The review card. The next cards are already in the page, so a key press only changes which one shows.
// Every action waits in localStorage, under its own id, until the server has acknowledged it.

const IDLE_SYNC_MS = 1000;
const UNDO_STEPS = 50;
// After a card changes unasked, a key that is already on its way was meant for the one before.
const SETTLE_MS = 600;
// Letters that follow each other faster than this may be a word.
const WORD_GAP_MS = 400;
// No word starts with more letters that are all commands.
const WORD_START = 6;
// Words in which every letter is a command. "hun", "nuh", "uh" and "un" are missing: they correct a verdict.
const COMMAND_WORDS = /^((uh)?huh|[hs]ush|shush|nuns?|suns?|shuns?|s?us|buns?|bush?|(h|n|s|sn|d)ubs?|duh|du[nd]|s?he|use|[hsd]ue|(o+|wo|bo|do)[hnsuvx].*|own)$/;
// T leads into the note, unless it goes on a word, as in "stupid", "but" or "hunt".
const WORD_WITH_T = /^(s|[^u]+u[ns]?)t$/;
const DRAFTS_LAST_MS = 7 * 24 * 3600 * 1000;
const TEXT_FIELDS = "textarea, input:not([type=checkbox], [type=radio], [type=range], [readonly], [inputmode=none])";
const EMPTY_QUEUES = {
  "Queue": "New memes show up here by themselves. Those that came with a label are under Labelled, above.",
  "Labelled": "Memes that have a label, and that you have not decided yourself, show up here.",
  "For a lead": "Disagreements, escalations and appeals show up here.",
};

const newId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(16).padStart(8, "0")).join("");

// A proxy's 503 is a page of HTML; the server's own says what is wrong.
const isOurs = (response) => response.status === 503 && response.headers.get("content-type")?.startsWith("text/plain");

// Streamlit's dialogs and menus, such as "Connection error", which opens by itself and takes the focus.
const streamlitBox = () =>
  [...document.querySelectorAll("[role=dialog], [role=listbox], [role=menu]")].find((box) => box.checkVisibility());
const closeStreamlitBox = () => streamlitBox()?.querySelector("button[aria-label=Close]")?.click();

class Outbox {
  constructor(desk) {
    this.prefix = `memeaudit:${desk}:`;
    // Actions whose keys may yet turn out to be a word. No tab can send them before `release`.
    this.doubtful = [];
  }

  // One entry for each action, so that two tabs never overwrite each other's.
  add(action, inDoubt) {
    const order = Math.max(Date.now(), (this.all().at(-1)?.order ?? 0) + 1);
    const entry = { ...action, uuid: newId(), order };
    this.doubtful.push(entry);
    if (!inDoubt) this.release();
    return entry.uuid;
  }

  release() {
    for (const entry of this.doubtful.splice(0)) localStorage.setItem(this.prefix + entry.uuid, JSON.stringify(entry));
  }

  all() {
    return [...this.released(), ...this.doubtful];
  }

  released() {
    return Object.keys(localStorage)
      .filter((name) => name.startsWith(this.prefix))
      .map((name) => JSON.parse(localStorage.getItem(name)))
      .filter(Boolean)
      .sort((a, b) => a.order - b.order);
  }

  remove(uuid) {
    localStorage.removeItem(this.prefix + uuid);
  }
}

// Notes and marks that have not gone with a verdict yet, by meme.
class Drafts {
  constructor(desk) {
    this.prefix = `memeaudit-draft:${desk}:`;
    for (const name of Object.keys(localStorage).filter((each) => each.startsWith("memeaudit-draft:"))) {
      if (JSON.parse(localStorage.getItem(name))?.until < Date.now()) localStorage.removeItem(name);
    }
  }

  get(meme) {
    return JSON.parse(localStorage.getItem(this.prefix + meme))?.draft;
  }

  set(meme, draft) {
    localStorage.setItem(this.prefix + meme, JSON.stringify({ draft, until: Date.now() + DRAFTS_LAST_MS }));
  }

  remove(meme) {
    localStorage.removeItem(this.prefix + meme);
  }
}

// Tells commands from text. A command shows at once, but is sent only when its letter has proved to start no word.
class Keyboard {
  constructor(desk, on) {
    this.desk = desk;
    // The latest letters, each with the function that takes its command back.
    this.burst = [];
    // The text field that the person is in, even if a box has taken the focus from it.
    this.field = null;
    on(document, "keydown", (event) => this.onKey(event), { capture: true });
    on(document, "focusin", ({ target }) => {
      if (target.matches(TEXT_FIELDS)) this.field = target;
      if (!this.takingBack && !target.closest("dialog, [role=dialog], .ma-questions")) this.endBurst();
      // The card works on through an outage and says so itself, so this box would only stop the keys.
      if (target.closest("[role=dialog]")?.textContent.includes("Connection error")) setTimeout(() => this.closeBox());
    });
    on(document, "focusout", () => streamlitBox() || (this.field = null));
    on(window, "pagehide", () => this.endBurst());
    on(document, "pointerdown", ({ target }) => {
      this.endBurst();
      if (!streamlitBox() && target !== this.field) this.field = null;
    });
  }

  onKey(event) {
    const woke = this.desk.wake();
    if (event.key === "Shift") return;
    // It may close the tab, so a verdict must not wait any longer.
    if (event.ctrlKey || event.metaKey || event.altKey) return void this.finishWord();
    const { target } = event;
    const inField = target.matches(TEXT_FIELDS);
    // E leads into a field, so "very" would leave its V behind as a verdict.
    const goesOn = inField ? /^[\p{Ll} ]$/u.test(event.key) && this.hasDecided() : /^[\p{L} ]$/u.test(event.key);
    const endsWord = /^([.,!?']|Enter)$/.test(event.key) || event.timeStamp - this.burst.at(-1)?.at > WORD_GAP_MS;
    if (endsWord && this.finishWord()) return; // The note has the focus now, and gets this key.
    if (!goesOn) this.endBurst();
    if (inField && !this.burst.length) {
      this.field = target;
      if (event.key === "Escape" && !target.closest("dialog")) target.blur();
    } else if (!inField && this.field?.checkVisibility()) {
      this.backToField(event);
    } else if (!woke) {
      this.interpret(event, inField);
    }
  }

  hasDecided() {
    return this.burst.some(({ key, takeBack }) => takeBack && !"wobdeq".includes(key));
  }

  get letters() {
    return this.burst.map(({ key }) => key).join("");
  }

  // The letters have stopped. True if they made a word.
  finishWord() {
    const isWord = COMMAND_WORDS.test(this.letters) && !this.burst[0].inRun;
    if (isWord) this.makeNote();
    this.endBurst();
    return isWord;
  }

  endBurst() {
    clearTimeout(this.pause);
    this.burst = [];
    this.desk.endDoubt();
  }

  backToField(event) {
    if (event.key === "Escape" && !streamlitBox()) this.field = null;
    if ([...event.key].length > 1) return;
    const own = this.desk.root.contains(this.field);
    if (own) event.preventDefault();
    this.typeInto(this.field, own ? event.key : "");
  }

  closeBox() {
    if (this.field?.checkVisibility()) this.typeInto(this.field, "");
    else closeStreamlitBox();
  }

  typeInto(field, text) {
    closeStreamlitBox();
    field.focus();
    this.field = field;
    this.endBurst();
    if (!text) return;
    field.setRangeText(text, field.selectionStart, field.selectionEnd, "end");
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }

  interpret(event, inField) {
    // On a keyboard without Latin letters, the key's place stands in for its letter.
    const key = (/^[^\x00-\x7f]$/.test(event.key) ? event.code.replace("Key", "") : event.key).toLowerCase();
    const command = this.desk.commandFor(key, event.target);
    const stroke = { key, text: event.key, at: event.timeStamp };
    if (!event.repeat && (/^\p{L}$/u.test(event.key) || this.burst.length)) {
      const letters = this.letters + key;
      const spells = this.hasDecided() && (key === "o" || WORD_WITH_T.test(letters));
      stroke.stray = !command || inField || key === " " || spells;
      // No word starts so, which makes the earlier keys commands for good, whatever follows.
      stroke.inRun = !stroke.stray && (/^([hn]{2}|ss|uu|[hn]s|s[hn][hns])$/.test(letters) || letters.length > WORD_START);
      if (stroke.inRun) this.endBurst();
      this.burst.push(stroke);
      this.desk.beginDoubt();
      clearTimeout(this.pause);
      this.pause = setTimeout(() => this.finishWord(), WORD_GAP_MS);
    }
    const isWord = !event.repeat && this.burst.length > 1 && this.burst.some(({ stray }) => stray);
    // A verdict is about what was on screen, so none is given while a box covers the card.
    const covered = this.desk.find("dialog[open]") || (streamlitBox() && key !== "t");
    if (!isWord && (!command || covered)) return;
    event.preventDefault();
    event.stopPropagation();
    if (isWord) this.makeNote();
    else if (!event.repeat) stroke.takeBack = command();
  }

  makeNote() {
    const strokes = this.burst;
    this.takingBack = true; // Closing a dialog moves the focus.
    for (const stroke of strokes.toReversed()) {
      stroke.takeBack?.();
      stroke.takeBack = null;
    }
    this.takingBack = false;
    this.desk.forgetDoubtful();
    if (this.desk.find("dialog[open]") || !this.desk.onScreen) return;
    const { note } = this.desk.form;
    note.selectionStart = note.value.length;
    this.typeInto(note, (/\S$/.test(note.value) ? " " : "") + strokes.map(({ text }) => text).join(""));
    this.desk.tell("That looked like a word, so it is in the note and decides nothing. Esc leaves the note.");
  }
}

// The policy's questions. While they are open, the digit keys answer the current one.
class Questions {
  constructor(desk, on) {
    this.desk = desk;
    on(desk.form, "focusin", ({ target }) => this.all.includes(target.closest("fieldset")) && this.point(target.closest("fieldset")));
  }

  get box() {
    return this.desk.find(".ma-questions");
  }

  get all() {
    return [...(this.box?.querySelectorAll("fieldset") ?? [])];
  }

  get current() {
    return this.desk.find(".ma-asked");
  }

  point(question) {
    for (const each of this.all) each.classList.toggle("ma-asked", each === question);
  }

  goTo(question) {
    if (!question) return;
    this.box.open = true;
    this.point(question);
    (question.querySelector("textarea") ?? question).focus();
  }

  commandFor(key, target) {
    if (!this.box || !this.desk.onScreen) return;
    const toggle = () => this.box.toggleAttribute("open") && this.current.scrollIntoView({ block: "nearest" });
    if (key === "d") return () => (toggle(), toggle);
    if (!this.box.open) return;
    if (/^\d$/.test(key)) return () => this.answer(Number(key));
    if (key !== "enter" || target.matches("a, button, summary, .ma-word, [role=combobox]")) return;
    const toWrite = this.current.dataset.kind === "text" && !this.current.querySelector("textarea").value;
    return () => this.goTo(toWrite ? this.current : (this.current.nextElementSibling ?? this.all[0]));
  }

  answer(number) {
    const question = this.current;
    const boxes = [...question.querySelectorAll("input")];
    if (number > boxes.length) return;
    const several = number && question.dataset.kind === "choices";
    for (const [place, box] of boxes.entries()) box.checked = (place === number - 1) !== Boolean(several && box.checked);
    this.desk.saveDraft();
    const next = question.nextElementSibling;
    if (!number || !next || several) return;
    // Only Enter leads into free text, so that the verdict keys go on working.
    if (next.dataset.kind === "text") this.point(next);
    else this.goTo(next);
  }

  // Even one choice has checkboxes, so that a second click takes it back.
  onInput(box) {
    const question = box.closest("fieldset");
    if (!question || question.dataset.kind === "choices") return;
    for (const other of question.querySelectorAll("input")) if (other !== box) other.checked = false;
  }

  read() {
    const [answers, texts] = [[], []];
    for (const question of this.all) {
      const { title, kind } = question.dataset;
      const ticked = [...question.querySelectorAll(":checked")].map(({ value }) => value);
      const text = question.querySelector("textarea")?.value.toWellFormed();
      if (text?.trim()) texts.push([title, text]);
      if (ticked.length) answers.push([title, { choice: ticked[0], choices: ticked, rating: Number(ticked[0]) }[kind]]);
    }
    return { answers: Object.fromEntries(answers), free_texts: Object.fromEntries(texts) };
  }

  // Returns, as lines for the note, the free text whose question a newer policy has dropped.
  show({ answers = {}, free_texts = {} }) {
    const [chosen, texts] = [answers, free_texts].map((each) => new Map(Object.entries(each)));
    for (const question of this.all) {
      const { title, kind } = question.dataset;
      const values = [chosen.get(title) ?? []].flat().map(String).slice(0, kind === "choices" ? undefined : 1);
      for (const box of question.querySelectorAll("input")) box.checked = values.includes(box.value);
      if (kind !== "text") continue;
      question.querySelector("textarea").value = texts.get(title) ?? "";
      texts.delete(title);
    }
    this.count();
    return [...texts].map(([title, text]) => `${title} ${text}`);
  }

  unanswered() {
    return this.all.filter((each) => !each.querySelector(":checked") && !each.querySelector("textarea")?.value.trim());
  }

  count() {
    if (this.box) this.box.querySelector("output").value = `${this.all.length - this.unanswered().length} of ${this.all.length}`;
  }

  // Leads to the first question that this verdict still needs, and returns it.
  insistFor(verdict) {
    const missing = this.unanswered().find(({ dataset }) => dataset.required.split(" ").includes(verdict));
    if (!missing) return;
    this.box.open = true;
    this.point(missing);
    missing.scrollIntoView({ block: "nearest" });
    return missing;
  }

  startOver() {
    if (this.box?.contains(document.activeElement)) document.activeElement.blur();
    this.point(this.all[0]);
  }
}

class Desk {
  constructor(root, data) {
    this.root = root;
    this.data = data;
    this.outbox = new Outbox(data.desk);
    this.drafts = new Drafts(data.desk);
    this.form = this.find(".ma-details");
    this.reason = this.find("[name=reason]");
    this.memory = JSON.parse(sessionStorage.getItem(this.outbox.prefix)) ?? { tab: newId(), done: 0, past: [] };
    this.remember();
    this.pastCards = new Map();
    this.activeAt = Date.now();
    this.leaseMs = Infinity;
    this.closing = new AbortController();
    this.listen();
    this.setBatch(this.unfinished());
    this.sync();
  }

  find(selector) {
    return this.root.querySelector(selector);
  }

  remember() {
    sessionStorage.setItem(this.outbox.prefix, JSON.stringify(this.memory));
  }

  choose(data) {
    if (JSON.stringify(data.choice) === JSON.stringify(this.data.choice)) return;
    this.data = data;
    this.restart = true;
    this.withdraw([], "You chose other memes.");
    this.sync();
  }

  // The meme that this tab last had a draft on, as a batch that the server fills.
  unfinished() {
    return this.drafts.get(this.memory.drafted) ? [{ key: this.memory.drafted }] : [];
  }

  close() {
    this.closing.abort();
    this.keyboard.endBurst();
    this.sync();
  }

  // Input

  listen() {
    const { signal } = this.closing;
    const on = (target, type, listener, options) => target.addEventListener(type, listener, { signal, ...options });
    this.keyboard = new Keyboard(this, on);
    this.questions = new Questions(this, on);
    on(this.root, "input", (event) => this.onInput(event));
    on(this.find(".ma-withdrawn"), "close", () => this.settle());
    on(document, "visibilitychange", () => document.hidden || this.sync());
    // A tap beside an open menu must only close it. By the time of its click, the menu has gone.
    on(window, "pointerdown", ({ pointerType }) => (this.closesMenu = pointerType === "touch" && !!streamlitBox()), { capture: true });
    on(this.root, "click", (event) => this.onClick(event));
    on(this.root, "pointerdown", (event) => this.onDrag(event));
    on(this.root, "pointermove", (event) => this.onDrag(event));
    on(this.root, "submit", (event) => this.onDialog(event));
    on(window, "online", () => this.sync());
    on(window, "beforeunload", (event) => this.problem && this.outbox.all().length && event.preventDefault());
  }

  // Notes that the person is here. True if that ended a pause, in which case the input does nothing else.
  wake() {
    const wasPaused = this.paused;
    this.activeAt = Date.now();
    this.paused = false;
    if (wasPaused) this.sync();
    return wasPaused;
  }

  // A command returns the function that takes it back, if there is one.
  commandFor(key, target) {
    const aboutQuestions = this.questions.commandFor(key, target);
    if (aboutQuestions) return aboutQuestions;
    if (key === " " || key === "enter") return target.matches(".ma-word, [data-command]") && (() => target.click());
    const button = [...this.root.querySelectorAll("[data-command]")].find((each) => each.ariaKeyShortcuts === key);
    if (button) return () => this.run(button.dataset.command);
    if (/^\d$/.test(key)) return () => this.markNinth(Number(key));
    if (key === "t") return () => this.onScreen && this.keyboard.typeInto(this.form.note, "");
    const toggle = {
      w: () => this.form.explanation_wrong.click(),
      o: () => this.root.classList.toggle("ma-no-colours"),
      b: () => this.onScreen?.node.querySelector(":scope > .ma-stage .ma-reveal input")?.click(),
    }[key];
    return toggle && (() => (toggle(), toggle));
  }

  onInput({ target }) {
    if (target.name === "kept") {
      this.drafts.set(this.withdrawn.key, { ...this.withdrawn.draft, note: target.value });
      this.showDraft(); // The same meme may be back behind the dialog.
    } else if (target.form) {
      this.questions.onInput(target);
      this.saveDraft();
    }
  }

  onClick(event) {
    if (this.wake() || (event.detail && this.closesMenu)) return;
    const word = event.target.closest(".ma-word");
    if (word) {
      word.ariaChecked = word.ariaChecked !== "true";
      this.saveDraft();
    }
    const button = event.target.closest("[data-command]");
    if (!button) return;
    if (event.detail) button.blur(); // Or Space would repeat it.
    if (event.detail <= 1) this.run(button.dataset.command);
  }

  onDrag(event) {
    const frame = event.target.closest(".ma-current > .ma-stage .ma-frame");
    if (event.type === "pointerdown") this.dragFrom = null;
    if (!frame || event.buttons !== 1 || event.pointerType === "touch") return; // A finger scrolls.
    const box = frame.getBoundingClientRect();
    const within = (value) => Math.min(1, Math.max(0, value));
    const point = [within((event.clientX - box.x) / box.width), within((event.clientY - box.y) / box.height)];
    this.dragFrom ??= point;
    const dragged = Math.hypot(point[0] - this.dragFrom[0], point[1] - this.dragFrom[1]) > 0.02;
    this.markRegion(dragged ? [this.dragFrom, point] : []);
    this.saveDraft();
  }

  markNinth(number) {
    const [x, y] = [(number - 1) % 3, Math.floor((number - 1) / 3)];
    const marked = this.region ? [this.region.slice(0, 2), this.region.slice(2)] : [];
    this.markRegion(number ? [...marked, [x / 3, y / 3], [(x + 1) / 3, (y + 1) / 3]] : []);
    this.saveDraft();
  }

  markRegion(points) {
    const frame = this.onScreen?.node.querySelector(":scope > .ma-stage .ma-frame");
    this.find(".ma-mark")?.remove();
    this.region = null;
    if (!frame || !points.length) return;
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => point[axis]));
    const [x1, y1, x2, y2] = (this.region = [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)]);
    const mark = frame.appendChild(Object.assign(document.createElement("i"), { className: "ma-mark" }));
    mark.style.inset = [y1, 1 - x2, 1 - y2, x1].map((edge) => `${100 * edge}%`).join(" ");
  }

  onDialog(event) {
    if (event.submitter?.value !== "yes" || this.asked !== this.onScreen?.key) return;
    const { reason } = event.target;
    if (reason) {
      this.form.note.value = [reason.value, this.form.note.value].filter(Boolean).join("\n");
      this.decide("escalate", "Escalated");
    } else {
      this.act({ kind: "quarantine" }, "Quarantined");
    }
  }

  // Actions

  run(command) {
    if (command === "help") return this.find(".ma-help").showModal();
    if (command === "undo") return this.undo();
    if (command === "more") return void this.root.classList.toggle("ma-more");
    const button = this.find(`[data-command=${command}]`);
    if (button.disabled || Date.now() < this.settledAt) return;
    if (command === "skip") return this.act({ kind: "skip" }, "Skipped");
    const missing = this.questions.insistFor(command);
    if (missing) return this.tell(`Not decided yet. This verdict needs an answer to “${missing.dataset.title}”`);
    const dialog = this.find(`dialog.ma-${command}`);
    if (!dialog) return this.decide(command, button.lastChild.textContent);
    this.asked = this.onScreen.key;
    dialog.showModal();
    return () => dialog.close();
  }

  draftOf(card) {
    return card && (this.drafts.get(card.key) ?? card.taken_back);
  }

  saveDraft() {
    if (!this.onScreen) return;
    this.drafts.set(this.onScreen.key, { ...this.readDetails(), reason: this.reason.value });
    this.memory.drafted = this.onScreen.key;
    this.remember();
    this.questions.count();
  }

  readDetails() {
    const form = new FormData(this.form);
    return {
      note: this.form.note.value.toWellFormed(),
      groups: form.getAll("groups"),
      attacks: form.getAll("attacks"),
      words: [...(this.onScreen?.node.querySelectorAll("[aria-checked=true]") ?? [])].map((word) => word.textContent),
      ...this.questions.read(),
      region: this.region,
      explanation_wrong: form.has("explanation_wrong"),
    };
  }

  showDraft() {
    const draft = this.draftOf(this.onScreen) ?? {};
    const { note = "", reason = "", groups = [], attacks = [], words = [], region, explanation_wrong } = draft;
    this.form.note.value = [note, ...this.questions.show(draft)].filter(Boolean).join("\n");
    this.reason.value = reason;
    const ticked = { groups, attacks, explanation_wrong: explanation_wrong ? ["on"] : [] };
    for (const box of this.form.querySelectorAll("input[name]")) box.checked = ticked[box.name].includes(box.value);
    const unplaced = [...words];
    for (const word of this.onScreen?.node.querySelectorAll(".ma-word") ?? []) {
      word.ariaChecked = unplaced[0] === word.textContent && Boolean(unplaced.shift());
    }
    this.markRegion(region ? [region.slice(0, 2), region.slice(2)] : []);
  }

  decide(verdict, name) {
    const seconds = (performance.now() - this.shownAt) / 1000;
    const shown = { ...this.onScreen.shown, policy_key: this.policyKey };
    const details = this.readDetails();
    return this.act({ kind: "decide", verdict, ruling: this.data.ruling, shown, details, seconds }, name);
  }

  act(action, name) {
    this.record(action, `${name}: ${this.onScreen.node.dataset.id}.`);
    return () => void this.undo();
  }

  record(action, summary) {
    const [card] = this.batch;
    const uuid = this.send({ ...action, meme: card.key });
    if (action.details) this.drafts.remove(card.key);
    this.pastCards.set(uuid, card);
    this.memory.drafted = null;
    this.memory.past.push({ uuid, kind: action.kind, key: card.key, summary, action, queue: this.data.choice.kind });
    for (const old of this.memory.past.splice(0, this.memory.past.length - UNDO_STEPS)) this.pastCards.delete(old.uuid);
    this.moveOn(+1, summary, this.batch.slice(1));
  }

  send(action) {
    return this.outbox.add({ ...action, leased_at: this.memory.leasedAt }, Boolean(this.beforeDoubt));
  }

  // While keys may be a word, the server sees the desk as it was before them.
  beginDoubt() {
    this.beforeDoubt ??= { batch: this.batch, done: this.memory.done, past: [...this.memory.past], shownAt: this.shownAt };
  }

  endDoubt() {
    this.beforeDoubt = null;
    if (!this.outbox.doubtful.length) return;
    this.outbox.release();
    this.sync();
  }

  // They were a word, and each has been taken back on screen.
  forgetDoubtful() {
    if (!this.outbox.doubtful.splice(0).length) return;
    [this.memory.past, this.shownAt, this.undone] = [this.beforeDoubt.past, this.beforeDoubt.shownAt, null];
    this.remember();
    this.showSaved();
  }

  undo() {
    if (this.shutOut) return;
    const last = this.memory.past.at(-1);
    if (!last) return this.tell("Nothing to undo here. Earlier decisions are under History.");
    if (last.queue && last.queue !== this.data.choice.kind) {
      return this.tell(`Your last step was under “${last.queue}”, and can be undone there. ${last.summary}`);
    }
    this.memory.past.pop();
    if (last.kind === "quarantine") {
      this.moveOn(0, "Only a lead can end a quarantine.", this.batch);
      return () => this.memory.past.push(last);
    }
    this.send({ kind: last.kind === "skip" ? "unskip" : "undo", undoes: last.uuid, meme: last.key });
    if (last.action?.details) this.drafts.set(last.key, last.action.details);
    // After a reload only the key is known, and the server sends the card.
    const card = this.pastCards.get(last.uuid) ?? { key: last.key };
    this.pastCards.delete(last.uuid);
    this.undone = last;
    this.memory.drafted = last.key;
    this.moveOn(-1, `Taken back. ${last.summary}`, [card, ...this.batch.filter((other) => other.key !== card.key)]);
    return () => last.action && this.batch[0]?.key === last.key && this.record(last.action, last.summary);
  }

  moveOn(steps, summary, batch) {
    this.memory.done += steps;
    this.remember();
    this.setBatch(batch);
    this.tell(summary);
    if (this.beforeDoubt) this.showSaved();
    else this.sync();
  }

  // The server

  async sync() {
    clearTimeout(this.timer);
    this.showSaved();
    if (this.syncing) return void (this.syncAgain = true);
    if (Date.now() - this.activeAt > this.leaseMs) {
      this.paused = true;
      this.withdraw(this.unfinished(), "It went back to the queue while you were away.");
    }
    const resting = this.paused || this.closing.signal.aborted;
    [this.syncing, this.syncAgain] = [true, false];
    try {
      await this.exchange(resting);
      this.problem = null;
    } catch (error) {
      this.problem = error.cause ?? "No connection. Trying again…";
    }
    this.syncing = false;
    this.showSaved();
    const keepTrying = this.outbox.all().length && !this.closing.signal.aborted;
    if (this.syncAgain) this.sync();
    else if (!resting || keepTrying) this.timer = setTimeout(() => this.sync(), IDLE_SYNC_MS);
  }

  async exchange(resting) {
    const { choice } = this.data;
    const { batch, done } = this.outbox.doubtful.length ? this.beforeDoubt : { batch: this.batch, done: this.memory.done };
    const held = batch.map(({ key, stamp, shown }) => ({ key, stamp, version_key: shown?.version_key }));
    const actions = this.outbox.released();
    const known = new Map(batch.map((card) => [card.key, card]));
    const response = await fetch("/desk/sync", {
      method: "POST",
      signal: AbortSignal.timeout(15000),
      body: JSON.stringify({
        desk: this.data.desk,
        tab: this.memory.tab,
        actions,
        choice: resting ? null : choice,
        // With nothing held the server resumes the tab's last batch, unless the choice has changed.
        held: held.length || this.restart ? held : null,
        done,
        policy_key: this.policyKey,
      }),
    });
    if (response.status === 401) this.refuse("Your login has ended. Reload the page to log in.");
    if (response.status === 409) this.refuse(await response.text());
    if (!response.ok) throw new Error("", { cause: response.status < 500 || isOurs(response) ? await response.text() : undefined });
    const answer = await response.json();
    for (const { uuid, error, reveal } of answer.receipts) {
      this.outbox.remove(uuid);
      const last = this.memory.past.at(-1);
      const { meme, details } = actions.find((action) => action.uuid === uuid);
      if (error && details && !this.drafts.get(meme)) this.drafts.set(meme, details);
      if (error) this.tell(`Not saved. ${error}`);
      else if (reveal && last?.uuid === uuid) this.tell(`${last.summary} ${reveal}`);
    }
    if (answer.refusal) this.refuse(answer.refusal);
    if (answer.cards && choice === this.data.choice && !this.paused) this.receive(answer, known);
  }

  // Unlike an outage, this ends the work on the cards that are loaded.
  refuse(cause) {
    this.shutOut = true;
    this.pastCards.clear();
    this.withdraw(this.unfinished(), cause);
    throw new Error("", { cause });
  }

  receive(answer, known) {
    const before = this.onScreen;
    const [first] = this.batch;
    // The server had not heard of these yet, so its view of their memes is out of date.
    const unsent = new Set(this.outbox.all().map((action) => action.meme));
    const leased = answer.cards.filter((card) => !unsent.has(card.key)).map((card) => this.build(card, known.get(card.key)));
    const staying = this.batch
      .filter((card, place) => unsent.has(card.key) || (place === 0 && !answer.gone.includes(card.key)))
      .map((card) => leased.find((other) => other.key === card.key) ?? card);
    [this.left, this.leaseMs, this.restart, this.shutOut] = [answer.left, 1000 * answer.lease_seconds, false, false];
    this.memory.leasedAt = answer.leased_at;
    Object.assign(this.root.dataset, answer.shields);
    this.find(".ma-status").innerHTML = answer.status;
    // A new policy waits for whoever is writing an answer, or their next letters would be commands.
    const newPolicy = answer.policy && answer.policy_key !== this.policyKey && !this.questions.box?.contains(this.keyboard.field);
    if (newPolicy) this.showPolicy(answer);
    const undoneLeft = first && !staying.some((card) => card.key === first.key) && first.key === this.undone?.key;
    const why = undoneLeft ? `Taken back. ${this.undone.summary} It is not among these memes now.` : "That meme was dealt with elsewhere.";
    this.withdraw([...staying, ...leased.filter((card) => !staying.includes(card))], why);
    if (!unsent.has(this.undone?.key)) this.undone = null;

    if (before && before.key === this.onScreen?.key) {
      if (newPolicy || before.node !== this.onScreen.node) this.showDraft();
      if (before.shown.revision !== this.onScreen.shown.revision) this.settle();
    } else if (before || undoneLeft) {
      this.tell(why);
    }
  }

  build({ html, ...card }, old) {
    if (!html) return Object.assign(old, card);
    const holder = Object.assign(document.createElement("template"), { innerHTML: html });
    const node = document.adoptNode(holder.content.firstElementChild);
    const [picture, oldPicture] = [node, old?.node].map((each) => each?.querySelector(":scope > .ma-stage img"));
    if (picture && picture.src === oldPicture?.src) {
      // Keep the loaded picture, and whether the person has revealed it.
      picture.replaceWith(oldPicture.cloneNode());
      node.querySelector(".ma-reveal input").checked = old.node.querySelector(".ma-reveal input").checked;
    }
    node.querySelector("img")?.decode().catch(() => {});
    return { ...card, node };
  }

  // The screen

  showPolicy({ policy, policy_key }) {
    const wasOpen = this.questions.box?.open;
    [this.find(".ma-policy").innerHTML, this.policyKey] = [policy, policy_key];
    this.questions.box?.toggleAttribute("open", Boolean(wasOpen));
    this.questions.startOver();
  }

  settle() {
    this.settledAt = Date.now() + SETTLE_MS;
  }

  // Changes the cards unasked. Whoever is typing goes on in a dialog, on the note of the meme that has left.
  withdraw(batch, why) {
    const before = this.onScreen;
    const wasTyping = this.form.contains(this.keyboard.field) || this.keyboard.field === this.reason;
    this.setBatch(batch);
    if (!before || before.key === this.onScreen?.key) return;
    if (this.onScreen) this.settle();
    this.find("dialog[open]:is(.ma-escalate, .ma-quarantine)")?.close();
    if (!wasTyping) return;
    const { reason, ...draft } = this.draftOf(before) ?? {};
    this.withdrawn = { key: before.key, draft };
    const dialog = this.find(".ma-withdrawn");
    dialog.querySelector("p").textContent = `${why} What you type here stays with ${before.node.dataset.id}.`;
    const kept = Object.assign(dialog.querySelector("textarea"), { value: [draft.note, reason].filter(Boolean).join("\n") });
    this.form.note.blur();
    dialog.showModal();
    kept.selectionStart = kept.value.length;
    this.keyboard.typeInto(kept, "");
  }

  setBatch(batch) {
    const before = this.onScreen;
    this.batch = batch;
    this.onScreen = batch[0]?.node ? batch[0] : undefined;
    const nodes = batch.map((card) => card.node).filter(Boolean);
    for (const node of this.root.querySelectorAll(".ma-card")) if (!nodes.includes(node)) node.remove();
    for (const node of nodes) {
      node.classList.toggle("ma-current", node === this.onScreen?.node);
      if (!node.isConnected) this.find(".ma-cards").append(node);
    }
    if (before?.key !== this.onScreen?.key) {
      this.shownAt = performance.now();
      this.showDraft();
      this.questions.startOver();
      this.root.classList.remove("ma-more");
      // On a phone the page scrolls, and nobody should decide a meme whose picture is out of sight.
      if (before && innerWidth <= 1100) this.root.closest("[data-testid=stMain]")?.scrollTo(0, 0);
    }
    for (const button of this.root.querySelectorAll("[data-command]:not([data-command=undo], [data-command=help])")) {
      button.disabled = !this.onScreen || (this.data.ruling && button.dataset.command === "escalate");
    }
    this.root.classList.toggle("ma-idle", !this.onScreen);
  }

  message() {
    if (this.paused) return ["Paused", "Your memes went back to the queue while you were away. Press any key to go on."];
    if (this.problem) return ["Waiting for the server", this.problem];
    if (this.left === undefined || this.restart || this.batch.length || this.outbox.all().length) return ["Loading…", ""];
    if (this.left) return ["Nothing for you right now", "The rest is open with a colleague or in another tab."];
    if (this.data.filtered) return ["Nothing matches", "Clear the search and the filters above to see the rest of this pile."];
    return ["All clear", EMPTY_QUEUES[this.data.choice.kind]];
  }

  showSaved() {
    const unsaved = this.outbox.all().length;
    const saved = this.find(".ma-saved");
    saved.textContent = [unsaved ? `${unsaved} not yet saved.` : "All saved.", this.problem].filter(Boolean).join(" ");
    saved.classList.toggle("ma-problem", Boolean(this.problem));
    this.message().forEach((text, place) => {
      const line = this.find(".ma-message").children[place];
      if (line.textContent !== text) line.textContent = text;
    });
  }

  tell(text) {
    this.find(".ma-last").textContent = text;
  }
}

// Streamlit calls this on every render, and the returned function once, when the page is left.
export default function ({ parentElement, data: bytes }) {
  const data = JSON.parse(new TextDecoder().decode(bytes));
  const root = parentElement.querySelector(".ma-desk");
  root.desk ??= new Desk(root, data);
  root.desk.choose(data);
  return () => root.desk.close();
}
