// Returns to the comparison that was on show before a reload, and opens earlier ones.

const drafts = new Drafts("compare");

watch("value", () => drafts.set("open", element.querySelector("[data-comparison]")?.dataset.comparison));
element.addEventListener("click", ({ target }) => target.dataset.open && trigger("reopen", { id: target.dataset.open }));
trigger("reopen", { id: drafts.get("open", "") });
