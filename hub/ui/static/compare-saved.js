// Returns to the comparison that was on show before a reload, opens earlier ones, and sends votes.

const drafts = new Drafts("compare");

watch("value", () => drafts.set("open", element.querySelector("[data-comparison]")?.dataset.comparison));
element.addEventListener("click", ({ target }) => target.dataset.open && trigger("reopen", { id: target.dataset.open }));
element.closest("#compare-tab").addEventListener("click", ({ target, detail: clicks }) => {
  const ballot = target.closest(".ballot");
  if (ballot && target.matches("button") && clicks < 2) trigger("judge", { ...target.dataset, comment: ballot.querySelector("input")?.value });
});
trigger("reopen", { id: drafts.get("open", "") });
