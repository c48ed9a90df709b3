// A stream's reports arrive as this component's value.
watch("value", () => element.dispatchEvent(new CustomEvent("report", { bubbles: true, detail: props.value })));
