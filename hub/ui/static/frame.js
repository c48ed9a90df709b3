// What works alike on every tab: the theme switch, and the Copy button of a code block.

async function copyFrom(button, text) {
  await copyText(text);
  button.classList.add("copied");
  setTimeout(() => button.classList.remove("copied"), 1500);
}

document.addEventListener("click", ({ target }) => {
  if (target.closest("[data-switch-theme]")) {
    const address = new URL(location.href);
    address.searchParams.set("__theme", document.body.classList.toggle("dark") ? "dark" : "light");
    history.replaceState(null, "", address);
  }
  const button = target.closest("[data-copy-code], [data-copy]");
  if (button) copyFrom(button, button.dataset.copy ?? button.closest(".code").querySelector("pre").textContent);
});
