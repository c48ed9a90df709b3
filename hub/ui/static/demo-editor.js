// The Demo tab. The form's values live here, as a draft; the server draws the form and the file from them.

const TYPING_PAUSE_MS = 400;
const UNANSWERED = "The server did not answer. What you typed is kept: try again.";

const find = (selector) => element.querySelector(selector);
const drafts = new Drafts("demo");
let values = drafts.get("form", formBeforePreview());
let calls = Promise.resolve();
let pause;
// What was typed while a call was under way, which its reply must not undo.
let typedSince = [];

function chatOnShow() {
  const { settings = {}, choice = {} } = new Drafts("chat").get("draft", {});
  return { ...choice, settings, id: new URLSearchParams(location.hash.slice(1)).get("chat") ?? "" };
}

function fail(text) {
  find("[data-messages]").replaceChildren(Object.assign(document.createElement("p"), { className: "failure", role: "alert", textContent: text }));
}

// What holds the value that a name such as `examples/0/prompt` leads to, and its key there.
function place(name) {
  const steps = name.split("/");
  const key = steps.pop();
  return [steps.reduce((holder, step) => holder[step], values), key];
}

function takeValue(field) {
  const [holder, key] = place(field.name);
  if (Array.isArray(holder[key])) holder[key] = [...holder[key].filter((item) => item !== field.value), ...(field.checked ? [field.value] : [])];
  else holder[key] = field.type === "checkbox" ? field.checked : field.value;
  // An answer that was changed, or whose question was, is no longer the model's.
  if ("model" in holder) holder.model = "";
}

function download({ name, content }) {
  const blob = new Blob([Uint8Array.from(atob(content), (character) => character.charCodeAt(0))]);
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(blob) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function call(action, more) {
  typedSince = [];
  const reply = await server.edit({ action, form: values, chat: chatOnShow(), ...more });
  if (!reply) return fail(UNANSWERED);
  find("[data-messages]").innerHTML = reply.messages;
  if (reply.file) find("[data-file]").innerHTML = reply.file;
  if (reply.form && !["check", "preview", "download"].includes(action)) redraw(reply);
  if (reply.signals?.download) download(reply.signals.download);
  if (reply.signals?.preview) enterPreview(values);
}

function redraw(reply) {
  const focused = find("form").contains(document.activeElement) && document.activeElement.id;
  values = reply.values;
  find("form").innerHTML = reply.form;
  for (const typed of typedSince) {
    const field = [...find("form").elements].find(({ name, value }) => name === typed.name && (typed.type !== "checkbox" || value === typed.value));
    if (field) takeValue(Object.assign(field, { value: typed.value, checked: typed.checked }));
  }
  if (focused) document.getElementById(focused)?.focus();
  drafts.set("form", values);
}

// One at a time, so that each starts from what the last has left.
function act(action, more = {}, prepare = () => {}) {
  clearTimeout(pause);
  calls = calls.then(prepare).then(() => call(action, more)).catch((error) => fail(error.message));
}

function remove(name) {
  const [holder, key] = place(name);
  if (Array.isArray(holder)) holder.splice(key, 1);
  else holder[key] = "";
}

element.addEventListener("input", ({ target }) => {
  if (!target.name) return;
  takeValue(target);
  typedSince.push(target);
  drafts.set("form", values);
  clearTimeout(pause);
  pause = setTimeout(() => act("check"), TYPING_PAUSE_MS);
});

element.addEventListener("change", ({ target }) => {
  const [file] = target.files ?? [];
  const more = { target: target.dataset.target };
  if (file) act("attach", more, async () => (more.upload = (await upload(file)).path));
});

element.addEventListener("click", ({ target, detail: clicks }) => {
  const { do: action, remove: removed } = target.closest("button")?.dataset ?? {};
  if (clicks > 1) return;
  if (removed) act("draw", {}, () => remove(removed));
  else if (action === "restart") confirm("Forget what you have typed on this tab?") && act("draw", {}, () => (values = null));
  else if (action) act(action);
});

element.addEventListener("submit", (event) => event.preventDefault());

// Not before the tab is opened: the form starts from what the Chat tab shows by then.
new IntersectionObserver(([{ isIntersecting }], observer) => {
  if (!isIntersecting) return;
  observer.disconnect();
  act("draw");
}).observe(element);
