// Shows the published chat that the address names, over the page.

const token = new URLSearchParams(location.search).get("published");

function leave() {
  const address = new URL(location.href);
  address.searchParams.delete("published");
  history.replaceState(null, "", address);
}

watch("value", () => {
  const dialog = element.querySelector("dialog");
  dialog.onclose = leave;
  dialog.showModal();
});

element.addEventListener("click", ({ target: { dataset } }) => {
  if (dataset.download) downloadText(dataset.download, element.querySelector("iframe").srcdoc);
  if ("takeBack" in dataset) trigger("take_back", { token });
});

if (token !== null) trigger("read_published", { token });
