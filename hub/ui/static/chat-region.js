// One region of the Chat tab. Its value is {stamp, html}. Actions run side by side, so an older drawing can arrive last.

let newest = props.value;
watch("value", () => {
  if (props.value.stamp < newest.stamp) {
    props.value = newest;
  } else if (props.value.stamp > newest.stamp) {
    newest = JSON.parse(JSON.stringify(props.value));
    element.dispatchEvent(new CustomEvent("drawn", { bubbles: true }));
  }
});
