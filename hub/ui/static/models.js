// The Models tab: sends what is clicked, and keeps the inventory fresh while the tab is on show.
// gradio finds the events by their quoted names: "describe", "refresh", "download", "dismiss", "erase", "release".

const BUSY_MS = 700;
const IDLE_MS = 4000;

const tab = element.closest("#models-tab");
const dialog = element.querySelector("dialog");
let chosen = null;
let lastState = null;
let refreshed = 0;

function send(action, subject) {
  props.value = { ...props.value, [action]: subject };
  trigger(action);
}

const actions = {
  describe({ name }) {
    chosen = name;
    send("describe", { name });
    tab.querySelector("#models-card").scrollIntoView({ block: "nearest", behavior: "smooth" });
  },
  confirm({ name, label }) {
    dialog.querySelector("b").textContent = label;
    dialog.querySelector("[data-act]").dataset.name = name;
    dialog.showModal();
  },
  chat({ name, quant }) {
    document.querySelector("#chat-tab-button").click();
    document.querySelector("#chat").dispatchEvent(new CustomEvent("use-model", { detail: { model: name, quant } }));
  },
};

tab.addEventListener("click", ({ target }) => {
  const { act, ...subject } = target.closest("[data-act]")?.dataset ?? {};
  if (act) (actions[act] ?? ((subject) => send(act, subject)))(subject);
});

setInterval(() => {
  if (document.hidden || !tab.offsetParent) return void (refreshed = 0);
  const inventory = tab.querySelector(".inventory")?.dataset ?? {};
  if (chosen && inventory.state !== lastState) send("describe", { name: chosen, again: "yes" });
  lastState = inventory.state;
  if (Date.now() - refreshed >= (inventory.busy === "true" ? BUSY_MS : IDLE_MS)) {
    refreshed = Date.now();
    trigger("refresh");
  }
}, 150);
