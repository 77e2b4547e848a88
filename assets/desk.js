// The review card. The next cards are already in the page, so a key press only changes which one shows.
// Every action waits in localStorage, under its own id, until the server has acknowledged it.

const IDLE_SYNC_MS = 1000;
const UNDO_STEPS = 50;
// After a card changes unasked, a key that is already on its way was meant for the one before.
const SETTLE_MS = 600;
const EMPTY_PILES = {
  "Queue": "New memes show up here by themselves. Those that came with a label are under Labelled, above.",
  "Labelled": "Memes that have a label, and that you have not decided yourself, show up here.",
  "For a lead": "Disagreements, escalations and appeals show up here.",
};

const newId = () => [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(16).padStart(8, "0")).join("");

// A proxy's 503 is a page of HTML; the server's own says what is wrong.
const isOurs = (response) => response.status === 503 && response.headers.get("content-type")?.startsWith("text/plain");

class Outbox {
  constructor(desk) {
    this.prefix = `memeaudit:${desk}:`;
  }

  // One entry for each action, so that two tabs never overwrite each other's.
  add(action) {
    const order = Math.max(Date.now(), (this.all().at(-1)?.order ?? 0) + 1);
    const entry = { ...action, uuid: newId(), order };
    localStorage.setItem(this.prefix + entry.uuid, JSON.stringify(entry));
    return entry.uuid;
  }

  all() {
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

class Desk {
  constructor(root, data) {
    this.root = root;
    this.data = data;
    this.outbox = new Outbox(data.desk);
    this.form = this.find(".ma-details");
    this.memory = JSON.parse(sessionStorage.getItem(this.outbox.prefix)) ?? { tab: newId(), done: 0, past: [] };
    this.remember();
    this.hand = [];
    this.pastCards = new Map();
    this.activeAt = Date.now();
    this.leaseMs = Infinity;
    this.closing = new AbortController();
    this.listen();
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
    this.setHand([]);
    this.sync();
  }

  close() {
    this.closing.abort();
    this.sync();
  }

  // Input

  listen() {
    const on = (target, type, listener) => target.addEventListener(type, listener, { signal: this.closing.signal });
    on(document, "keydown", (event) => this.onKey(event));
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

  onKey(event) {
    if (this.wake() || event.ctrlKey || event.metaKey || event.altKey || this.find("dialog[open]")) return;
    const { target } = event;
    if (target.matches("textarea, select, input:not([type=checkbox], [type=radio], [type=range])")) {
      if (event.key === "Escape") target.blur();
      return;
    }
    // On a keyboard without Latin letters, the key's place stands in for its letter.
    const key = (/^[^\x00-\x7f]$/.test(event.key) ? event.code.replace("Key", "") : event.key).toLowerCase();
    const presses = key === " " || key === "enter";
    const command = presses
      ? target.matches(".ma-word, [data-command]") && (() => target.click())
      : this.commandFor(key);
    if (!command) return;
    event.preventDefault();
    if (!event.repeat) command();
  }

  commandFor(key) {
    const button = [...this.root.querySelectorAll("[data-command]")].find((each) => each.ariaKeyShortcuts === key);
    if (button) return () => this.run(button.dataset.command);
    if (/^\d$/.test(key)) return () => this.markNinth(Number(key));
    return {
      t: () => this.form.note.focus(),
      w: () => this.form.explanation_wrong.click(),
      o: () => this.root.classList.toggle("ma-no-colours"),
      b: () => this.onScreen?.node.querySelector(":scope > .ma-stage .ma-reveal input")?.click(),
    }[key];
  }

  onClick(event) {
    if (this.wake()) return;
    const word = event.target.closest(".ma-word");
    if (word) word.ariaChecked = word.ariaChecked !== "true";
    const button = event.target.closest("[data-command]");
    if (!button) return;
    if (event.detail) button.blur(); // Or Space would repeat it.
    if (event.detail <= 1) this.run(button.dataset.command);
  }

  onDrag(event) {
    const frame = event.target.closest(".ma-current > .ma-stage .ma-frame");
    if (event.type === "pointerdown") this.dragFrom = null;
    if (!frame || event.buttons !== 1) return;
    const box = frame.getBoundingClientRect();
    const within = (value) => Math.min(1, Math.max(0, value));
    const point = [within((event.clientX - box.x) / box.width), within((event.clientY - box.y) / box.height)];
    this.dragFrom ??= point;
    const dragged = Math.hypot(point[0] - this.dragFrom[0], point[1] - this.dragFrom[1]) > 0.02;
    this.markRegion(dragged ? [this.dragFrom, point] : []);
  }

  markNinth(number) {
    const [x, y] = [(number - 1) % 3, Math.floor((number - 1) / 3)];
    const marked = this.region ? [this.region.slice(0, 2), this.region.slice(2)] : [];
    this.markRegion(number ? [...marked, [x / 3, y / 3], [(x + 1) / 3, (y + 1) / 3]] : []);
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
    if (event.submitter?.value !== "yes" || this.asked !== this.onScreen) return;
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
    const button = this.find(`[data-command=${command}]`);
    if (button.disabled || Date.now() < this.settledAt) return;
    if (command === "skip") return this.act({ kind: "skip" }, "Skipped");
    const dialog = this.find(`dialog.ma-${command}`);
    if (!dialog) return this.decide(command, button.lastChild.textContent);
    this.asked = this.onScreen;
    dialog.querySelector("form").reset();
    dialog.showModal();
  }

  readDetails() {
    const form = new FormData(this.form);
    return {
      note: this.form.note.value.toWellFormed(),
      groups: form.getAll("groups"),
      attacks: form.getAll("attacks"),
      words: [...(this.onScreen?.node.querySelectorAll("[aria-checked=true]") ?? [])].map((word) => word.textContent),
      region: this.region,
      explanation_wrong: form.has("explanation_wrong"),
    };
  }

  writeDetails({ note = "", groups = [], attacks = [], words = [], region = null, explanation_wrong = false } = {}) {
    this.form.note.value = note;
    const ticked = { groups, attacks, explanation_wrong: explanation_wrong ? ["on"] : [] };
    for (const box of this.form.querySelectorAll("input")) box.checked = ticked[box.name].includes(box.value);
    const unplaced = [...words];
    for (const word of this.onScreen?.node.querySelectorAll(".ma-word") ?? []) {
      word.ariaChecked = unplaced[0] === word.textContent && Boolean(unplaced.shift());
    }
    this.markRegion(region ? [region.slice(0, 2), region.slice(2)] : []);
  }

  decide(verdict, name) {
    const seconds = (performance.now() - this.shownAt) / 1000;
    const { shown } = this.onScreen;
    this.act({ kind: "decide", verdict, ruling: this.data.ruling, shown, details: this.readDetails(), seconds }, name);
  }

  act(action, name) {
    const card = this.onScreen;
    const uuid = this.outbox.add({ ...action, meme: card.key });
    const summary = `${name}: ${card.node.dataset.id}.`;
    this.pastCards.set(uuid, { ...card, details: action.details });
    this.memory.past.push({ uuid, kind: action.kind, key: card.key, summary });
    for (const old of this.memory.past.splice(0, this.memory.past.length - UNDO_STEPS)) this.pastCards.delete(old.uuid);
    this.moveOn(+1, summary, this.hand.slice(1));
  }

  undo() {
    const last = this.memory.past.pop();
    if (!last) return this.tell("Nothing to undo here. Earlier decisions are under History.");
    if (last.kind === "quarantine") return this.moveOn(0, "Only a lead can end a quarantine.", this.hand);
    this.outbox.add({ kind: last.kind === "skip" ? "unskip" : "undo", undoes: last.uuid, meme: last.key });
    // After a reload only the key is known, and the server sends the card.
    const card = this.pastCards.get(last.uuid) ?? { key: last.key };
    this.pastCards.delete(last.uuid);
    this.moveOn(-1, `Taken back. ${last.summary}`, [card, ...this.hand.filter((other) => other.key !== card.key)]);
  }

  moveOn(steps, summary, hand) {
    this.memory.done += steps;
    this.remember();
    this.setHand(hand);
    this.tell(summary);
    this.sync();
  }

  // The server

  async sync() {
    clearTimeout(this.timer);
    this.showSaved();
    if (this.syncing) return void (this.syncAgain = true);
    if (Date.now() - this.activeAt > this.leaseMs) {
      this.paused = true;
      this.setHand([]);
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
    const held = this.hand.map(({ key, stamp, shown }) => ({ key, stamp, version_key: shown?.version_key }));
    const known = new Map(this.hand.map((card) => [card.key, card]));
    const response = await fetch("/desk/sync", {
      method: "POST",
      signal: AbortSignal.timeout(15000),
      body: JSON.stringify({
        desk: this.data.desk,
        tab: this.memory.tab,
        actions: this.outbox.all(),
        choice: resting ? null : choice,
        // With nothing held the server resumes the tab's last hand, unless the choice has changed.
        held: held.length || this.restart ? held : null,
        done: this.memory.done,
        policy_key: this.policyKey,
      }),
    });
    if (response.status === 401) throw new Error("", { cause: "Your login has ended. Reload the page to log in." });
    if (!response.ok) throw new Error("", { cause: response.status < 500 || isOurs(response) ? await response.text() : undefined });
    const answer = await response.json();
    for (const { uuid, error, reveal } of answer.receipts) {
      this.outbox.remove(uuid);
      const last = this.memory.past.at(-1);
      if (error) this.tell(`Not saved. ${error}`);
      else if (reveal && last?.uuid === uuid) this.tell(`${last.summary} ${reveal}`);
    }
    if (answer.refusal) throw new Error("", { cause: answer.refusal });
    if (answer.cards && choice === this.data.choice && !this.paused) this.receive(answer, known);
  }

  receive(answer, known) {
    const before = this.onScreen;
    const details = this.readDetails();
    const { shownAt } = this;
    // The server had not heard of these yet, so its view of their memes is out of date.
    const unsent = new Set(this.outbox.all().map((action) => action.meme));
    const dealt = answer.cards.filter((card) => !unsent.has(card.key)).map((card) => this.build(card, known.get(card.key)));
    const staying = this.hand
      .filter((card, place) => unsent.has(card.key) || (place === 0 && !answer.gone.includes(card.key)))
      .map((card) => dealt.find((other) => other.key === card.key) ?? card);
    [this.left, this.leaseMs, this.restart] = [answer.left, 1000 * answer.lease_seconds, false];
    this.find(".ma-status").innerHTML = answer.status;
    if (answer.policy) [this.find(".ma-policy").innerHTML, this.policyKey] = [answer.policy, answer.policy_key];
    this.setHand([...staying, ...dealt.filter((card) => !staying.includes(card))]);

    if (before && before.key === this.onScreen?.key) {
      if (answer.policy || before.node !== this.onScreen.node) this.writeDetails(details);
      if (this.asked === before) this.asked = this.onScreen;
      this.shownAt = shownAt;
    } else if (before) {
      this.settledAt = Date.now() + SETTLE_MS;
      this.find("dialog[open]:not(.ma-help)")?.close();
      this.tell("That meme was dealt with elsewhere.");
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

  setHand(hand) {
    const before = this.onScreen;
    this.hand = hand;
    this.onScreen = hand[0]?.node ? hand[0] : undefined;
    const nodes = hand.map((card) => card.node).filter(Boolean);
    for (const node of this.root.querySelectorAll(".ma-card")) if (!nodes.includes(node)) node.remove();
    for (const node of nodes) {
      node.classList.toggle("ma-current", node === this.onScreen?.node);
      if (!node.isConnected) this.find(".ma-cards").append(node);
    }
    if (before?.key !== this.onScreen?.key) {
      this.shownAt = performance.now();
      this.writeDetails(this.onScreen?.details);
    }
    for (const button of this.root.querySelectorAll("[data-command]:not([data-command=undo], [data-command=help])")) {
      button.disabled = !this.onScreen || (this.data.ruling && button.dataset.command === "escalate");
    }
    this.root.classList.toggle("ma-idle", !this.onScreen);
  }

  message() {
    if (this.paused) return ["Paused", "Your memes went back to the queue while you were away. Press any key to go on."];
    if (this.problem) return ["Waiting for the server", this.problem];
    if (this.left === undefined || this.restart || this.hand.length || this.outbox.all().length) return ["Loading…", ""];
    if (this.left) return ["Nothing for you right now", "The rest is open with a colleague or in another tab."];
    return ["All clear", EMPTY_PILES[this.data.choice.pile]];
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
