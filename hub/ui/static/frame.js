// What works alike on every tab: the theme switch, Copy buttons, dialogs, the login, and which tab is on show.

const LOGIN_CHECK_MS = 1000;
const drafts = new Drafts("frame");
let loginChecked = 0;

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
  if (target.closest("[data-end-preview]")) server.end_preview({}).then(leavePreview);
  if (!target.closest(".about summary")) element.querySelector(".about")?.removeAttribute("open");
  const button = target.closest("[data-copy-code], [data-copy]");
  if (button) copyFrom(button, button.dataset.copy ?? button.closest(".code").querySelector("pre").textContent);
});

// A restart forgets every login. Reloading asks for it again, and the drafts are still there afterwards.
async function checkLogin() {
  if (!element.querySelector(".log-out") || Date.now() - loginChecked < LOGIN_CHECK_MS) return;
  loginChecked = Date.now();
  const [outcome] = await Promise.allSettled([fetch("gradio_api/login_check")]);
  if (outcome.value?.status === 401) location.reload();
}

document.addEventListener("click", checkLogin);
document.addEventListener("keydown", ({ key }) => {
  if (key === "Enter") checkLogin();
  if (key === "Escape") document.querySelectorAll("dialog[open]").forEach((dialog) => dialog.close());
}, { capture: true });

element.addEventListener("click", async (event) => {
  const link = event.target.closest(".log-out");
  if (!link) return;
  event.preventDefault();
  await Promise.allSettled([Drafts.clear()]);
  location.href = link.href;
});

// Most tabs appear a moment after the first.
let wanted = location.search.replace(/[?&]__\w+=[^&]*/g, "") ? null : drafts.get("tab");
function followTabs() {
  const buttons = [...document.querySelectorAll("#tabs > .tab-wrapper [role=tab]")];
  const button = buttons.find(({ id }) => id === wanted);
  if (button?.ariaSelected === "true") wanted = null;
  else button?.click();
  if (!wanted && buttons.length) drafts.set("tab", buttons.find(({ ariaSelected }) => ariaSelected === "true")?.id);
}
document.addEventListener("pointerdown", () => (wanted = null));
setInterval(followTabs, 200);
