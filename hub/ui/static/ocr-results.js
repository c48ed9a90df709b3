// Follows a job on the server, asking only for what is new. The browser keeps the pages, so they outlast a restart too.

const FORGOTTEN = "The server no longer has this job, so the other pages were not read. Choose their range, and read again.";

const drafts = new Drafts("ocr");
const find = (selector) => element.querySelector(selector);
// The job on show: `{id, total, stem}` with what its files begin and end with, its finished pages, and what there is of the next.
let job = drafts.get("job");
let pages = [];
let current = null;
// The job being asked about. An earlier one's pages stay until this one is sure to start.
let followed = job;

function draw(page, place) {
  if (place.shown === page.html + page.source.length) return place;
  place.shown = page.html + page.source.length;
  const picture = place.querySelector(".source img"); // Kept, or it would flicker as the text grows.
  place.innerHTML = page.html;
  const slot = place.querySelector(".source img");
  if (picture?.getAttribute("src") === page.source) slot.replaceWith(picture);
  else if (page.source) Object.assign(slot, { src: page.source, hidden: false });
  return place;
}

function addPage(page, file = new File([JSON.stringify(page)], "page")) {
  pages.push({ ...page, file });
  find("#ocr-finished").append(draw(page, document.createElement("div")));
}

// The text of each kind of file.
const files = {
  md: (begun, rest) => [...begun.map((page) => page.markdown), rest && `> Not read: ${rest}.\n`, job.skipped].filter(Boolean).join("\n"),
  html: (begun, rest) => [job.head, ...begun.map((page) => page.saved), rest && `<p class="notice">Not read: ${rest}.</p>`, job.skipped_html].filter(Boolean).join("\n"),
  json: (begun, rest) => JSON.stringify({ pages: begun.map((page) => page.json), unread: [rest || [], job.problems].flat() }, null, 2),
};

function fileText(kind) {
  const begun = [...pages, ...(current?.markdown ? [current] : [])];
  return files[kind](begun, begun.length < job.total ? `the last ${job.total - begun.length} of ${job.total} pages` : "");
}

function show({ running = false, resumable = false, error = "" }) {
  Object.assign(find(".failure"), { textContent: error, hidden: !error });
  const place = find("#ocr-current");
  if (current) draw(current, place);
  else Object.assign(place, { innerHTML: "", shown: "" });
  find(".job-summary").hidden = !job && !running;
  const [failed, flagged] = ["failed", "flagged"].map((name) => pages.filter((page) => page[name]).length);
  const count = job ? `${pages.length} of ${job.total} page${job.total > 1 ? "s" : ""}` : "";
  find("[role=status]").textContent = count + (failed ? `, ${failed} failed` : "") + (flagged ? `, ${flagged} flagged` : "");
  find("[data-do=stop]").hidden = !running;
  find("[data-do=resume]").hidden = running || !resumable;
  element.querySelectorAll("[data-save], .job-summary [data-copy]").forEach((button) => (button.hidden = !job));
  element.closest("#ocr-tab").toggleAttribute("data-reading", running);
}

function take(news) {
  if (followed.id !== job?.id && (news.pages.length || news.current?.source)) {
    [job, pages, current] = [followed, [], null];
    find("#ocr-finished").replaceChildren();
    drafts.set("job", job);
    drafts.setFiles("pages", []);
  }
  const withSource = (page) => page && { ...page, source: page.source ?? current?.source ?? "" };
  news.pages.forEach((page) => addPage(withSource(page)));
  if (news.pages.length) drafts.setFiles("pages", pages.map(({ file }) => file));
  current = withSource(news.current);
  show({ ...news, resumable: followed.id === job?.id && pages.length < job.total });
}

const follower = new Follower(
  () => (followed.id === job?.id ? { pages: pages.length, has_source: Boolean(current?.source) } : {}),
  take,
  () => show({ error: pages.length < (job?.total ?? 1) ? FORGOTTEN : "" }),
);

// The value names a job each time that one is started or resumed.
watch("value", () => {
  if (!props.value?.id) return;
  followed = { ...props.value };
  follower.follow(followed.id);
});

element.addEventListener("click", ({ target }) => {
  if (target.matches("[data-do=stop]")) follower.stopping = true;
  if (target.matches("[data-do=resume]")) trigger("resume", job);
  if (target.matches(".job-summary [data-copy]")) target.dataset.copy = fileText("md");
  if (target.dataset.save) offer(target, `${job.stem}.${target.dataset.save}`, fileText(target.dataset.save));
});

if (job) {
  drafts.getFiles("pages").then(async ({ files, lost }) => {
    // With a page missing, the server is asked for all of them.
    for (const file of lost.length ? [] : files) addPage(JSON.parse(await file.text()), file);
    show({});
    follower.follow(followed.id);
  });
}
