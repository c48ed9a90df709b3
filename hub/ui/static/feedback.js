// The Feedback tab: sends what is clicked, and lists anew whenever the tab comes on show.
// gradio finds the events by their quoted names: "list_feedback", "erase_feedback", "pack_feedback".

const tab = element.closest("#feedback-tab");
const place = () => ({ ...tab.querySelector(".feedback")?.dataset });

tab.addEventListener("click", ({ target }) => {
  const { do: action, ...subject } = target.dataset;
  if (action) trigger(action, { ...place(), ...subject });
  if (target.closest("[aria-label=Pages] button")) tab.scrollTop = 0;
});
watch("value", () => download("feedback.zip", props.value));
new IntersectionObserver((changes) => changes.at(-1).isIntersecting && trigger("list_feedback", place())).observe(tab);
