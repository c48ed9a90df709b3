// The Batch tab's runs. The server keeps them and draws them; the browser keeps only which one is on show.

const REDRAW_MS = 1500;
const UNANSWERED = "The server did not answer. Try again when it is back.";

const drafts = new Drafts("batch-run");
const find = (selector) => element.querySelector(selector);
let run = null;
let view = {};
let drawnAt = 0;
let left = {};
let refusal = "";

const rows = (count, state) => count > 0 && `${count.toLocaleString()} row${count > 1 ? "s" : ""} ${state}`;
const fail = (error) => Object.assign(find("[role=alert]"), { textContent: error, hidden: !error });

function take(news) {
  fail(news.error || refusal);
  if (news.drawn) {
    element.querySelectorAll("[data-region]").forEach((region) => (region.innerHTML = news[region.dataset.region]));
    [view.drawn, drawnAt, left] = [news.drawn, performance.now(), news];
  }
  const state = [rows(left.missing, "not run"), rows(left.failed, "failed")].filter(Boolean).join(", ");
  find(".batch").hidden = !news.title;
  find("[role=status]").textContent = news.running ? (news.doing ?? "Starting…") : state || "Done";
  find("[data-do=stop]").hidden = !news.running;
  Object.assign(find("[data-do=resume]"), { hidden: news.running || !state, textContent: left.missing ? "Resume" : "Retry" });
  element.closest("#batch-tab").toggleAttribute("data-working", Boolean(news.running));
}

// Text that is being selected would vanish under a new drawing.
const wants = () => !view.drawn || (performance.now() - drawnAt > REDRAW_MS && getSelection().isCollapsed);
const follower = new Follower(() => ({ ...view, wants: wants() }), take);

function look(change = {}) {
  view = { ...view, ...change, drawn: "" };
  return follower.follow(run);
}

async function act(action, more = {}) {
  const [{ value: reply = { error: UNANSWERED } }] = await Promise.allSettled([server.act({ job: run ?? "", do: action, ...more })]);
  fail((refusal = reply.error ?? ""));
  return reply;
}

function show(id) {
  run = id ?? null;
  drafts.set("run", run);
  find("select").value = run;
  if (run) look({ which: "all", page: 0 });
  else find(".batch").hidden = true;
}

function list({ runs }, chosen) {
  if (!runs) return;
  const when = (seconds) => new Date(1000 * seconds).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  find("select").replaceChildren(...runs.map(({ id, created, facts }) => new Option(`${when(created)} · ${facts}`, id)));
  find(".runs").hidden = !runs.length;
  show((runs.find(({ id }) => id === chosen) ?? runs[0])?.id);
}

function confirming(on) {
  Object.assign(find("[data-do=delete]"), { textContent: on ? "Delete for good?" : "Delete" }).toggleAttribute("data-confirming", on);
}

watch("value", async () => {
  if (!props.value?.id) return;
  list(await act("list"), props.value.id);
  element.scrollIntoView({ behavior: "smooth" });
});

element.addEventListener("change", ({ target }) => {
  refusal = "";
  if (target.matches("select")) show(target.value);
  else look({ which: target.value, page: 0 });
});

element.addEventListener("click", async ({ target }) => {
  const { do: action, mark, page } = target.dataset;
  const confirmed = target.hasAttribute("data-confirming");
  confirming(action === "delete" && !confirmed);
  if (page) {
    find("[data-region=grid]").scrollIntoView();
    look({ page: Number(page) });
  }
  if (action === "stop") follower.stopping = true;
  else if (action === "delete") confirmed && list(await act(action));
  else if (action) {
    const cell = { number: target.closest("[data-number]")?.dataset.number, candidate: target.closest("[data-candidate]")?.dataset.candidate };
    const { chat, file, text } = await act(action, { ...cell, mark });
    if (chat) document.querySelector("#chat").dispatchEvent(new CustomEvent("open-chat", { detail: chat }));
    else if (file) save(file, text);
    else look();
  }
});

const download = document.createElement("a");
function save(file, text) {
  offer(download, file, text);
  download.click();
}

act("list").then((reply) => list(reply, drafts.get("run")));
