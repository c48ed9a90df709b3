// Keeps the newest words in view, until the reader scrolls up.

const tab = element.closest("#compare-tab");
const SLACK = 40;
let following = true;
let questions = 0;
let lastTop = 0;

tab.addEventListener("scroll", () => {
  const atEnd = tab.scrollHeight - tab.scrollTop - tab.clientHeight < SLACK;
  following = atEnd || (following && tab.scrollTop >= lastTop);
  lastTop = tab.scrollTop;
});

const follow = new ResizeObserver(() => {
  const asked = tab.querySelectorAll(".said").length;
  following ||= asked > questions;
  questions = asked;
  if (following && asked) tab.scrollTop = tab.scrollHeight;
});
follow.observe(tab.querySelector("#compare-history"));
follow.observe(element);
