// Into a preview and out of it. A visitor has none of the owner's drafts, so those are put aside meanwhile.

const PUT_ASIDE = `lenshub-before-preview:${location.pathname}`;

function reloadWith(stored, hash = "") {
  // The page goes on keeping drafts until it is gone.
  addEventListener("pagehide", () => {
    sessionStorage.clear();
    Object.entries(stored).forEach(([key, value]) => sessionStorage.setItem(key, value));
  });
  history.replaceState(null, "", location.pathname + location.search + hash);
  location.reload();
}

// A private window's frame has no storage, and so no drafts. Its name outlasts a reload, and carries the form.
function formBeforePreview() {
  return window.name.startsWith(`${PUT_ASIDE}{`) ? JSON.parse(window.name.slice(PUT_ASIDE.length)) : null;
}

function enterPreview(form) {
  if (Drafts.turnedOff) {
    window.name = PUT_ASIDE + JSON.stringify(form);
    return location.reload();
  }
  reloadWith({ [PUT_ASIDE]: JSON.stringify({ stored: { ...sessionStorage }, hash: location.hash }) });
}

function leavePreview() {
  if (Drafts.turnedOff) return location.reload();
  const { stored, hash } = JSON.parse(sessionStorage.getItem(PUT_ASIDE)) ?? { stored: {} };
  reloadWith(stored, hash);
}
