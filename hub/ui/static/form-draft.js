// The draft of a tab that is made of gradio's own components. Files are uploaded anew, since a restart removes them.

class FormDraft {
  #offered = null;
  #files = new Map();

  constructor(name) {
    this.drafts = new Drafts(name);
    this.tab = document.querySelector(`#${name}-tab`);
    // gradio keeps only a file's path, so the file is caught on its way in.
    for (const type of ["change", "drop", "paste"]) {
      this.tab.addEventListener(type, (event) => {
        const { files } = event.dataTransfer ?? event.clipboardData ?? event.target;
        for (const file of files ?? []) this.#files.set(file.name, file);
      }, { capture: true });
    }
  }

  // The components' values. One that the user left alone is whatever the server offers now.
  restore(offered) {
    this.#offered = offered;
    this.drafts.getFiles("form").then(({ files }) => files.length && this.#upload(files));
    const changed = this.drafts.get("form", {});
    return offered.map((value, index) => (index in changed ? changed[index] : value));
  }

  keep(values) {
    if (!this.#offered) return;
    const uploads = values.flatMap((value) => (Array.isArray(value) ? value : (value?.files ?? [])));
    this.drafts.setFiles("form", [...new Set(uploads.flatMap((upload) => this.#files.get(upload.orig_name) ?? []))]);
    const plain = values.map((value) => (Array.isArray(value) ? null : value?.files ? { ...value, files: [] } : value));
    const changed = [...plain.entries()].filter(([index, value]) => value !== this.#offered[index]);
    this.drafts.set("form", Object.fromEntries(changed));
  }

  #upload(files) {
    const input = this.tab.querySelector("input[type=file]");
    const chosen = new DataTransfer();
    files.forEach((file) => chosen.items.add(file));
    input.files = chosen.files;
    input.dispatchEvent(new Event("change", { bubbles: true }));
  }
}
