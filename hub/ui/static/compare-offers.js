// Asks what there is to compare: when the tab comes on show, after each turn, and while a model loads.

const LOADING_POLL_MS = 1000;
const tab = element.closest("#compare-tab");
// Until the models are known or a side is touched, the server may choose side B.
let opening = true;
let asked = null;

for (const type of ["pointerdown", "keydown"]) {
  tab.addEventListener(type, ({ target }) => (opening &&= !target.closest("#compare-sides")), { capture: true });
}
element.addEventListener("click", ({ target }) => {
  const offer = target.closest("[data-model]");
  if (offer) trigger("against_base", { ...offer.dataset });
});

function survey() {
  if (document.hidden || !tab.offsetParent) return void (asked = null);
  const turns = tab.querySelectorAll("#compare-history .compare-turn").length;
  const { loading } = element.querySelector(".compare-offers")?.dataset ?? {};
  opening &&= loading !== "false" && !tab.querySelector(".said");
  if (asked !== turns || loading === "true") trigger("survey", { opening });
  asked = turns;
}
setTimeout(survey, 100);
setInterval(survey, LOADING_POLL_MS);
