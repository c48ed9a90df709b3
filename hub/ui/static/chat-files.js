// Files on their way to the server: picked, pasted or dropped. `list` shows those still travelling, and failures.

class Uploads {
  static #ADDRESS = "application/x-lenshub-address";
  arrived = [];
  #travelling = new Set();
  #known = new Map();

  constructor(list, upload, drafts, onArrival) {
    Object.assign(this, { list, upload, drafts, onArrival });
  }

  // After a reload the server has a new tray, and after a restart no uploads, so the browser sends its copies again.
  async restore() {
    const { files, lost } = await this.drafts.getFiles("tray");
    this.add(files);
    lost.forEach((name) => this.fail(`${name} was lost when the page reloaded. Attach it again.`));
  }

  // Files keep the order in which they were given, so each waits for those before it.
  add(files) {
    this.clearFailures();
    for (const file of files) {
      const journey = Object.assign(this.#attach(file, this.settled()), { file });
      this.#travelling.add(journey);
      journey.finally(() => this.#travelling.delete(journey)).then((arrived) => arrived && this.#keep());
    }
    this.#keep();
  }

  // It travels as a file, so that it keeps its place among the others, and in the draft. The server fetches it.
  // The path of a file that is on the server already goes the same way.
  addAddress(address, name = address) {
    this.add([new File([address], name, { type: Uploads.#ADDRESS })]);
  }

  // Resolves to whether every file that is on its way now has arrived.
  async settled() {
    return (await Promise.all(this.#travelling)).every(Boolean);
  }

  // Resolves to the file's path on the server, or to nothing once its failure is on show.
  async send(file) {
    const row = this.#show("waiting", `Uploading ${file.name}…`);
    try {
      return (await this.upload(file)).path;
    } catch (error) {
      this.fail(`${file.name} could not be uploaded: ${error.message.replace(/^HTTP \d+: */, "")}`);
    } finally {
      row.remove();
    }
  }

  fail(text) {
    if (![...this.list.children].some((row) => row.textContent === text)) this.#show("failure", text);
  }

  clearFailures() {
    this.list.querySelectorAll(".failure").forEach((row) => row.remove());
  }

  forget(ids) {
    this.arrived = this.arrived.filter(({ id }) => !ids.includes(id));
    this.#keep();
  }

  // The files of a message that has come back to the box.
  recall(ids) {
    this.arrived = [...ids.flatMap((id) => this.#known.get(id)?.entry ?? []), ...this.arrived.filter(({ id }) => !ids.includes(id))];
    this.#keep();
  }

  listen(area, picker) {
    picker.addEventListener("change", () => {
      this.add([...picker.files]);
      picker.value = "";
    });
    // Office programs put a picture of the selection beside its text; the text is what was meant.
    area.addEventListener("paste", (event) => {
      const { files, types } = event.clipboardData;
      if (!files.length || (types.includes("text/plain") && types.includes("text/html"))) return;
      event.preventDefault();
      this.add([...files]);
    });
    for (const type of ["dragover", "dragleave", "drop"]) {
      area.addEventListener(type, (event) => {
        if (!event.dataTransfer.types.includes("Files")) return;
        event.preventDefault();
        area.toggleAttribute("data-dropping", type === "dragover");
        if (type === "drop") this.add([...event.dataTransfer.files]);
      });
    }
  }

  async #attach(file, earlier) {
    const path = await (file.type === Uploads.#ADDRESS ? file.text() : this.send(file));
    await earlier;
    if (!path) return false;
    const entry = { id: Math.random().toString(36).slice(2), path, name: file.name.slice(-255) };
    this.#known.set(entry.id, { entry, file });
    this.arrived.push(entry);
    this.onArrival();
    return true;
  }

  #keep() {
    const files = [...this.arrived.map(({ id }) => this.#known.get(id).file), ...[...this.#travelling].map(({ file }) => file)];
    this.drafts.setFiles("tray", [...new Set(files)]);
  }

  #show(className, textContent) {
    return this.list.appendChild(Object.assign(document.createElement("p"), { className, textContent }));
  }
}
