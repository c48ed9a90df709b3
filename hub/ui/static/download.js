function download(name, href) {
  Object.assign(document.createElement("a"), { download: name, href }).click();
}

function downloadText(name, text) {
  const href = URL.createObjectURL(new Blob([text]));
  download(name, href);
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
