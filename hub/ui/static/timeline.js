// The Video tab's timeline. The browser keeps the scenes, so they outlast a reload and a restart.

const FORGOTTEN = "The server no longer has this job, so the other scenes were not described. Make the timeline again.";

const drafts = new Drafts("video");
const find = (selector) => element.querySelector(selector);
const player = new Player(find(".player"));
// The clip, with what the server last said of the whole: `total`, `notices`, and the `heads` of its files.
let job = drafts.get("job");
let scenes = [];

function begin(described) {
  [job, scenes] = [described, []];
  find(".scenes").replaceChildren();
  player.open(job.address, []);
}

function addScene(scene, file = new File([JSON.stringify(scene)], "scene")) {
  find(".scenes").insertAdjacentHTML("beforeend", scene.html);
  const row = find(".scenes").lastElementChild;
  const { start, end } = scene.json;
  // A time that was rounded down would show the last frame of the scene before.
  row.onclick = () => player.seek(start + 0.01);
  scenes.push({ ...scene, file, row });
  player.frames.push({ start, seconds: (start + end) / 2, src: row.querySelector("img").src });
  player.refresh();
}

// As `has_words` in jobs/timeline.py.
function search() {
  const words = find("[type=search]").value.toLowerCase().split(/\s+/).filter(Boolean);
  const patterns = words.map((word) => new RegExp(`(?<![a-z0-9])${word.replace(/[.*+?^${}()|[\]\\]/g, "\\$&")}`));
  for (const { json, row } of scenes) row.hidden = !patterns.every((pattern) => pattern.test(`${json.text} ${json.speech}`.toLowerCase()));
  find("#no-scene").hidden = !words.length || scenes.some(({ row }) => !row.hidden);
}

function show({ running = false, finished = true, error = "", doing = "" }) {
  Object.assign(find(".failure"), { textContent: error, hidden: !error });
  find(".timeline").hidden = false;
  const count = job.total && `${scenes.length} of ${job.total} scene${job.total > 1 ? "s" : ""}`;
  find("[role=status]").textContent = [count, doing].filter(Boolean).join(" · ");
  const notice = (textContent) => Object.assign(document.createElement("p"), { className: "notice", textContent });
  find(".notices").replaceChildren(...(job.notices ?? []).map(notice));
  find("[data-do=stop]").hidden = !running;
  find("[data-do=resume]").hidden = running || finished;
  element.querySelectorAll("[data-save]").forEach((link) => (link.hidden = !scenes.length));
  element.closest("#video-tab").toggleAttribute("data-working", running);
  search();
}

function take(news) {
  const { total, notices, heads } = news;
  if (heads) Object.assign(job, { total, notices, heads });
  drafts.set("job", job);
  news.scenes.forEach((scene) => addScene(scene));
  if (news.scenes.length || !scenes.length) drafts.setFiles("scenes", scenes.map(({ file }) => file));
  show(news);
}

function fileText(kind) {
  if (kind === "json") return JSON.stringify(scenes.map((scene) => scene.json), null, 2);
  const stopped = `\n${kind === "vtt" ? "NOTE" : ">"} Stopped after ${scenes.length} of ${job.total} scenes.\n`;
  return job.heads[kind] + scenes.map((scene) => scene[kind]).join("") + (scenes.length < job.total ? stopped : "");
}

const follower = new Follower(() => ({ scenes: scenes.length }), take, () => show({ error: scenes.length < (job.total || 1) ? FORGOTTEN : "" }));

// The value names a job each time that one is started or resumed.
watch("value", () => {
  if (!props.value?.id) return;
  if (props.value.id !== job?.id) begin({ ...props.value });
  follower.follow(job.id);
});

element.addEventListener("input", search);
element.addEventListener("moved", ({ detail: seconds }) => {
  const current = scenes.findLast(({ json }) => json.start <= seconds);
  scenes.forEach(({ row }) => (row.ariaCurrent = row === current?.row));
});
element.addEventListener("click", ({ target }) => {
  const { do: action, save: kind } = target.dataset;
  if (action === "stop") follower.stopping = true;
  if (action === "resume") trigger("resume", job);
  if (action === "ask") document.querySelector("#chat").dispatchEvent(new CustomEvent("attach", { detail: job }));
  if (kind) offer(target, `${job.stem}.${kind}`, fileText(kind));
});

if (job) {
  drafts.getFiles("scenes").then(async ({ files, lost }) => {
    begin(job);
    for (const file of lost.length ? [] : files) addScene(JSON.parse(await file.text()), file);
    show({});
    follower.follow(job.id);
  });
}
