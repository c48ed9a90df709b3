// One region of the Chat tab. Setting the value has gradio patch its elements, which keeps focus, folds and scrolling.

// Actions run side by side, so an older drawing can arrive last.
let newest = 0;
element.closest(".block").addEventListener("draw", ({ detail: { stamp, html } }) => {
  if (stamp <= newest) return;
  newest = stamp;
  props.value = html;
  queueMicrotask(() => element.dispatchEvent(new CustomEvent("drawn", { bubbles: true })));
});
