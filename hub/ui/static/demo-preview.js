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

function enterPreview() {
  reloadWith({ [PUT_ASIDE]: JSON.stringify({ stored: { ...sessionStorage }, hash: location.hash }) });
}

function leavePreview() {
  const { stored, hash } = JSON.parse(sessionStorage.getItem(PUT_ASIDE)) ?? { stored: {} };
  reloadWith(stored, hash);
}
