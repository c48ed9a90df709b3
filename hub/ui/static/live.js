// The Live tab. One frame is on its way at a time, and the next is taken only when that has been answered.

const FRAME_SIDE = 1024;
const KEPT_MOMENTS = 50;
const UNCHANGED_MS = 300;
const SILENCE_MS = 60_000;

const find = (selector) => element.querySelector(selector);
const video = find("video");
// "camera", "screen", or empty. While the page is hidden there is a source, but no frame is taken.
let source = "";
let visible = false;
let turn = 0;
let frames = 0;
let onReport = () => {};

const say = (text) => (find("[role=status]").textContent = text);
const fail = (text) => Object.assign(find(".failure"), { textContent: text, hidden: !text });
const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

function base64(blob) {
  return new Promise((resolve) => Object.assign(new FileReader(), { onload: ({ target }) => resolve(target.result.split(",")[1]) }).readAsDataURL(blob));
}

function addMoment(blob, question, seconds) {
  const row = find("template").content.firstElementChild.cloneNode(true);
  row.querySelector("img").src = URL.createObjectURL(blob);
  row.querySelector("small").textContent = `${new Date().toLocaleTimeString()} · ${seconds.toFixed(1)} s from frame to first word`;
  const detail = { file: new File([blob], "moment.jpg", { type: blob.type }), text: question };
  row.querySelector("button").onclick = () => document.querySelector("#chat").dispatchEvent(new CustomEvent("attach", { detail }));
  find(".moments").prepend(row);
  for (const old of [...find(".moments").children].slice(KEPT_MOMENTS)) {
    URL.revokeObjectURL(old.querySelector("img").src);
    old.remove();
  }
  return row;
}

function drawBoxes(boxes) {
  const drawn = boxes.map(({ label, points }) => {
    const [xs, ys] = [0, 1].map((axis) => points.map((point) => 100 * point[axis]));
    const box = document.createElement("div");
    box.style.inset = [Math.min(...ys), 100 - Math.max(...xs), 100 - Math.max(...ys), Math.min(...xs)].map((side) => `${side}%`).join(" ");
    if (label) box.append(Object.assign(document.createElement("span"), { textContent: label }));
    return box;
  });
  find(".boxes").replaceChildren(...drawn);
}

// Resolves to the frame's last report. A server that has gone sends none.
async function ask(fresh, current) {
  const taken = performance.now();
  const [id, blob] = [++frames, await snapshot(video, FRAME_SIDE)];
  const picture = await base64(blob);
  return new Promise((resolve) => {
    let row;
    const giveUp = () => setTimeout(() => resolve({ status: "The server did not answer. Trying again.", pause: 1 }), SILENCE_MS);
    let timer = giveUp();
    onReport = (report) => {
      if (report.id !== id) return;
      clearTimeout(timer);
      if (report.text.trim()) {
        row ??= addMoment(blob, report.question, (performance.now() - taken) / 1000);
        row.querySelector("p").textContent = report.text.trim() + (report.pause ? "…" : "");
      }
      if (report.done) return resolve(report);
      if (current()) say(report.status || "Watching");
      timer = giveUp();
    };
    trigger("look", { id, picture, fresh });
  });
}

let answering = Promise.resolve();
async function keepAsking(current) {
  await answering;
  for (let fresh = true; current(); ) {
    const report = await (answering = ask(fresh, current));
    if (!current()) return;
    if (report.error) return stop(report.error);
    if (report.boxes) drawBoxes(report.boxes);
    fresh &&= Boolean(report.pause);
    say(report.status || (report.same ? "Watching: nothing has changed" : "Watching"));
    await pause(report.pause ? 1000 * report.pause : report.same ? UNCHANGED_MS : 0);
  }
}

function showSource(chosen) {
  source = chosen;
  element.querySelectorAll("[data-source]").forEach((button) => (button.hidden = Boolean(button.dataset.source) === Boolean(source)));
  find("[data-source=screen]").hidden ||= !navigator.mediaDevices?.getDisplayMedia;
  find(".viewfinder").hidden = !source;
  drawBoxes([]);
}

function stop(error = "") {
  turn++;
  release(video.srcObject);
  showSource("");
  fail(error);
  say("Stopped");
}

// A shared screen is kept while the page is hidden, since the browser would ask for it again.
async function start(chosen) {
  const mine = ++turn;
  try {
    if (!video.srcObject?.active) {
      const stream = await (chosen === "screen" ? devices().getDisplayMedia() : devices().getUserMedia(REAR_CAMERA));
      if (mine !== turn) return release(stream);
      stream.getVideoTracks()[0].onended = () => stop();
      video.srcObject = stream;
    }
    showSource(chosen);
    fail("");
    if (!visible) return suspend();
    await video.play();
  } catch (error) {
    return mine === turn && stop(`The ${chosen} cannot be used: ${error.message}.`);
  }
  say("Watching");
  keepAsking(() => mine === turn);
}

function suspend() {
  turn++;
  if (source === "camera") release(video.srcObject);
  say("Paused while this tab is hidden");
}

function followVisibility() {
  const now = !document.hidden && Boolean(element.offsetParent);
  if (now === visible) return;
  visible = now;
  if (source) visible ? start(source) : suspend();
}

watch("value", () => props.value?.id && onReport(props.value));
element.addEventListener("click", ({ target: { dataset } }) => "source" in dataset && (dataset.source ? start(dataset.source) : stop()));
document.addEventListener("visibilitychange", followVisibility);
new ResizeObserver(followVisibility).observe(element);
showSource("");
