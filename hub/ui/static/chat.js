// The Chat tab's controller. gradio runs it once, with `element`, `props`, `server`, `trigger` and `upload`.
// The server draws every region; this sends it actions and does what only a browser can.

const POLL_MS = 400;
const RECONNECT_MS = 3000;
const IDLE_POLL_MS = 5000;
const TYPING_PAUSE_MS = 350;
const REPLY_WAIT_MS = 5000;

const tab = element.closest("#chat");
const find = (selector) => tab.querySelector(selector);
const [message, scroller] = ["#message", "#scroll"].map(find);
const narrow = matchMedia("(max-width: 1000px)");
const touch = matchMedia("(pointer: coarse)");

const drafts = new Drafts("chat", () => uploads.fail("The browser cannot keep this draft, so a reload would lose it."));
const settings = new Settings(find("#sidebar"), draftChanged);
const uploads = new Uploads(find("#uploads"), upload, drafts, () => act("attach").then(() => act("prepare")));
const transcript = new Transcript();
const editor = new Editor(find("#scroll"), drafts);
const sheet = new Sheet(find("#sheet"), drafts);
const connection = new Connection(props.actions, takeReply);
const player = new Player(find("#dock .player"));
const microphone = new Microphone(find("[data-local=microphone]"), find("#recording"), (file) => uploads.add([file]));
const pauses = {};
let chat = new URLSearchParams(location.hash.slice(1)).get("chat") ?? "";
let sentAt = -Infinity;
let following = true;
let arrived = false;
let typed = false;
const linked = [...new URLSearchParams(location.search).keys()].some((name) => !name.startsWith("__"));

// What the model picker shows.
tab.choice = props.choice;
const offered = JSON.stringify(props.choice);

function act(action, target = "", values = {}) {
  return connection.send(action, () => ({
    action, target, values, chat, ...tab.choice,
    text: message.value, settings: { ...settings.values }, uploads: [...uploads.arrived], address: location.href,
    corrections: uploads.arrived.length && ["attach", "prepare", "send"].includes(action) ? drafts.get("corrections", {}) : {},
    // These can change an earlier message. A model that has just loaded may have more to say of its answers.
    shown: ["arrive", "pick", "watch", "correct", "rate", "comment", "retract"].includes(action) ? "" : transcript.settled,
  }));
}

function keepDraft() {
  if (arrived) drafts.set("draft", { text: message.value, settings: settings.values, choice: tab.choice, offered, address: location.search });
}

// What was typed here comes before a chat's own settings, but not before a link that has just been opened.
function restoreDraft() {
  const kept = drafts.get("draft");
  if (kept && !(linked && kept.address !== location.search)) {
    settings.replace(kept.settings);
    if (!typed) setText(kept.text);
    // A restart with another model is a wish for that one.
    if (kept.offered === offered && JSON.stringify(kept.choice) !== JSON.stringify(tab.choice)) {
      showChoice(kept.choice);
      act("choose");
    }
  }
  arrived = true;
  keepDraft();
  uploads.restore();
}

function draftChanged() {
  keepDraft();
  afterPause("prepare");
}

function afterPause(action, values, pause = TYPING_PAUSE_MS) {
  clearTimeout(pauses[action]);
  pauses[action] = setTimeout(() => act(action, "", values), pause);
}

function showChoice(choice) {
  tab.choice = choice;
  trigger("show_choice");
}

function pick() {
  settings.forgetKnobs();
  keepDraft();
  act("pick");
}

// The address names the chat, so that a reload returns to it. A link's query has done its work by then.
function remember(shown) {
  if (shown === chat) return;
  if (chat) player.close();
  chat = shown;
  const address = new URL(location.href);
  const theme = address.searchParams.get("__theme");
  address.search = theme ? `__theme=${theme}` : "";
  address.hash = chat && `chat=${chat}`;
  history.replaceState(null, "", address);
}

function setText(text) {
  message.value = text;
  message.style.height = "auto";
  message.style.height = `${message.scrollHeight}px`;
}

// The box is emptied only when the server has the message, so a second Enter before then must not send it again.
async function send() {
  await microphone.finish();
  if (!(await uploads.settled()) || find("#live .turn") || performance.now() - sentAt < REPLY_WAIT_MS) return;
  if (!(message.value.trim() || uploads.arrived.length || find(".attached"))) return;
  sentAt = performance.now();
  uploads.clearFailures();
  clearTimeout(pauses.prepare);
  act("send");
}

function togglePanel(name, open) {
  tab.toggleAttribute(`data-${name}-open`, open);
}

// On a narrow window a panel covers the conversation, so none is open unasked.
function arrangePanels() {
  togglePanel("history", !narrow.matches);
  togglePanel("sidebar", false);
}

function stopRenaming() {
  tab.querySelectorAll(".entry:is(.editing, .confirming)").forEach((item) => item.classList.remove("editing", "confirming"));
}

function stopEditing() {
  stopRenaming();
  editor.set(null);
}

// A time belongs to the attachment that it names, or else to the one that it stands in.
function seek(link) {
  const { of: digest, seek: seconds } = link.dataset;
  const timed = digest ? find(`[data-timed="${CSS.escape(digest)}"]`) : link.closest("[data-timed]");
  if (!timed) return;
  const frames = [...timed.querySelectorAll(".strip figure")];
  player.open(timed.dataset.src, frames.map((frame) => ({ seconds: Number(frame.dataset.seek), src: frame.querySelector("img").src })));
  player.seek(Number(seconds));
}

const local = {
  send,
  panel: ({ dataset }) => togglePanel(dataset.target),
  browse: ({ dataset }) => find(`#${dataset.target}`).click(),
  close: (button) => button.closest("dialog").close(),
  cancel: (button) => button.closest(".question") && editor.set(null),
  confirm: (button) => button.closest("[data-editable]").classList.add("confirming"),
  address: () => find("#address").showModal(),
  camera: () =>
    openCamera(find("#camera"), (file) => uploads.add([file])).catch((error) =>
      uploads.fail(`The camera cannot be used: ${error.message}. Attach a file instead.`),
    ),
  microphone: () =>
    microphone.toggle().catch((error) => uploads.fail(`The microphone cannot be used: ${error.message}. Attach a file instead.`)),
  undock: () => player.close(),
  reset({ dataset }) {
    settings.reset({ system: dataset.target });
    draftChanged();
  },
  unreset() {
    settings.undoReset();
    draftChanged();
  },
  edit(button) {
    const item = button.closest("[data-editable]");
    const { text } = item.querySelector("[data-text]").dataset;
    if (item.dataset.node) return editor.set({ node: item.dataset.node, values: { text } }).focus();
    item.classList.add("editing");
    Object.assign(item.querySelector("[name=text]"), { value: text }).focus();
  },
};

// What a `Change` may signal.
const signals = {
  sent({ text, files }) {
    if (message.value.startsWith(text)) setText(message.value.slice(text.length));
    uploads.forget(files);
    sentAt = -Infinity;
  },
  refused: () => (sentAt = -Infinity),
  text(text) {
    if (!message.value.startsWith(text)) setText([text, message.value].filter(Boolean).join("\n"));
    act("prepare");
  },
  returned({ text, files }) {
    uploads.recall(files);
    signals.text(text);
  },
  editing: (edit) => editor.set(edit),
  arrived: restoreDraft,
  settings: (values) => settings.replace(values),
  choice: showChoice,
  poll: (again) => again && afterPause("watch", {}, POLL_MS),
  listen: () => afterPause("listen", {}, POLL_MS),
  recount: () => afterPause("prepare"),
  follow() {
    following = true;
    scroller.scrollTop = scroller.scrollHeight;
  },
  copy: copyText,
  dialog: (html) => sheet.show(html),
  corrected: (texts) => drafts.set("corrections", { ...drafts.get("corrections"), ...texts }),
  download: ({ name, text }) => downloadText(name, text),
};

const obeyed = new Set();
function obey(report) {
  for (const [name, drawing] of Object.entries(report.regions)) {
    const detail = name === "transcript" ? transcript.complete(drawing) : drawing;
    if (detail) find(`#${name}`).dispatchEvent(new CustomEvent("draw", { detail }));
    if (detail === null) afterPause("watch", { whole: "yes" }, 0);
  }
  for (const { stamp, ...signal } of report.signals) {
    if (!obeyed.has(stamp)) Object.entries(signal).forEach(([name, value]) => signals[name](value));
    obeyed.add(stamp);
  }
  if (report.signals.length) keepDraft();
}

function takeReply(report) {
  find("#unanswered").hidden = Boolean(report);
  if (report) obey(report);
  else afterPause("watch", {}, RECONNECT_MS);
}

tab.addEventListener("report", ({ detail }) => takeReply(detail));

tab.addEventListener("drawn", ({ target }) => {
  if (target.closest("#settings")) settings.show();
  if (target.closest("#transcript")) {
    remember(find("[data-chat]").dataset.chat);
    editor.show();
  }
  if (following && !find(".welcome")) scroller.scrollTop = scroller.scrollHeight;
});

tab.addEventListener("click", ({ target, detail: clicks }) => {
  if (target.matches("dialog")) target.close();
  if (target.closest("[data-seek]")) seek(target.closest("[data-seek]"));
  if (!target.closest(".menu summary")) find(".menu").open = false;
  const button = target.closest("button[data-action], button[data-local]");
  const { action, local: name, target: subject } = button?.dataset ?? {};
  if (narrow.matches && (target === tab || action === "reopen" || action === "start")) {
    arrangePanels();
  }
  // The second click of two meets whatever the first has put in that place, such as Stop in that of Send.
  if (!button || (clicks > 1 && !["version", "turn_page"].includes(action))) return;
  stopRenaming();
  if (action === "detach") uploads.forget([subject]);
  if (action === "start" && !touch.matches) message.focus();
  if (action) act(action, subject);
  else local[name](button);
});

tab.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  if (form.closest("#address")) {
    uploads.addAddress(form.elements.address.value);
    form.reset();
    return find("#address").close();
  }
  act(form.dataset.action, form.dataset.target, Object.fromEntries(new FormData(form)));
  stopRenaming();
});

// On a phone Enter breaks the line, and in an input method it picks a word.
tab.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target.closest("[data-editable]")) stopEditing();
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229 || touch.matches) return;
  if (event.target !== message && !event.target.matches(".editor textarea")) return;
  event.preventDefault();
  if (event.target === message) send();
  else event.target.form.requestSubmit();
});

tab.addEventListener("shown", ({ detail }) => (tab.choice = detail));
tab.addEventListener("picked", ({ detail }) => {
  tab.choice = detail;
  pick();
});
tab.addEventListener("use-model", ({ detail }) => {
  showChoice(detail);
  pick();
});
// From another tab: the id of a saved chat.
tab.addEventListener("open-chat", ({ detail: id }) => {
  document.querySelector("#chat-tab-button").click();
  act("reopen", id);
});
// From another tab: a `file` of the browser's, or the `path` and `name` of an upload, and perhaps a question.
tab.addEventListener("attach", ({ detail: { file, path, name, text } }) => {
  document.querySelector("#chat-tab-button").click();
  if (file) uploads.add([file]);
  else uploads.addAddress(path, name);
  if (text) signals.text(text);
});
message.addEventListener("input", () => {
  typed = true;
  setText(message.value);
  draftChanged();
});
scroller.addEventListener("scroll", () => {
  following = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 60;
});
find("#history").addEventListener("input", ({ target }) => {
  if (target.id === "search") afterPause("search", { query: target.value });
});
find("#import").addEventListener("change", async ({ target }) => {
  const path = await uploads.send(target.files[0]);
  target.value = "";
  if (path) act("restore", "", { path });
});

uploads.listen(tab, find("#files"));
narrow.addEventListener("change", arrangePanels);
document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  find(".menu").open = false;
  if (narrow.matches) arrangePanels();
});
// Another page may unload the model, or answer in this chat.
setInterval(() => arrived && !document.hidden && tab.offsetParent && !find("#live .turn") && act("watch"), IDLE_POLL_MS);
arrangePanels();
act("arrive");
