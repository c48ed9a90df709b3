// What the user has typed, chosen or attached and not yet sent, kept in the browser across a reload or a restart.
// A draft belongs to one browser tab: values are in its sessionStorage, which also names its files in IndexedDB.
//
//   const drafts = new Drafts("ocr");
//   drafts.set("prompt", text);        drafts.get("prompt", "");
//   drafts.setFiles("pages", files);   const { files, lost } = await drafts.getFiles("pages");

class Drafts {
  // Several apps may share an origin behind one proxy.
  static #prefix = `lenshub:${location.pathname.replace(/\/$/, "")}:`;
  // Nothing tells of a closed tab, so its files go when no page has asked for them in this long.
  static #KEEP_FILES_MS = 7 * 24 * 60 * 60 * 1000;
  static #database;
  #ids = new WeakMap();

  // `onFailure` is told when the browser refuses to keep something: storage may be full, or turned off.
  // A private window gives no frame of another site any, as in a notebook or on a Space. That is no news to greet with.
  constructor(name, onFailure = console.warn) {
    Object.assign(this, { name, onFailure: top !== self && Drafts.turnedOff ? () => {} : onFailure });
  }

  static get turnedOff() {
    try {
      return !sessionStorage;
    } catch {
      return true;
    }
  }

  // Forget every draft of this browser tab, as when its user signs out.
  static async clear() {
    const keys = Object.keys(sessionStorage).filter((key) => key.startsWith(Drafts.#prefix));
    const files = keys.filter((key) => key.endsWith(":files")).flatMap((key) => JSON.parse(sessionStorage[key]));
    keys.forEach((key) => sessionStorage.removeItem(key));
    await Drafts.#transact((store) => files.forEach(({ id }) => store.delete(id)));
  }

  get(key, otherwise) {
    try {
      return JSON.parse(sessionStorage.getItem(this.#key(key))) ?? otherwise;
    } catch {
      return otherwise; // Storage is turned off, so nothing was kept, and `set` says so.
    }
  }

  // Any JSON value. `null` forgets the key.
  set(key, value) {
    try {
      sessionStorage.removeItem(this.#key(key)); // If the new value does not fit, the old one must not come back.
      if (value != null) sessionStorage.setItem(this.#key(key), JSON.stringify(value));
    } catch (error) {
      this.onFailure(error);
    }
  }

  // Keep exactly these files under the key. One that is kept already is not written again.
  async setFiles(key, files) {
    const before = this.get(`${key}:files`, []);
    const added = files.filter((file) => !before.some(({ id }) => id === this.#ids.get(file)));
    added.forEach((file) => this.#ids.set(file, crypto.getRandomValues(new Uint32Array(4)).join("-")));
    const entries = files.map((file) => ({ id: this.#ids.get(file), name: file.name }));
    const removed = before.filter(({ id }) => !entries.some((entry) => entry.id === id));
    this.set(`${key}:files`, entries);
    if (!added.length && !removed.length) return;
    const records = added.map((file) => [{ file, used: Date.now() }, this.#ids.get(file)]);
    await Drafts.#transact((store) => {
      removed.forEach(({ id }) => store.delete(id));
      records.forEach((record) => store.put(...record));
    }).catch(this.onFailure);
  }

  // Resolves to the `files` in their order, and the names of those that the browser has `lost`. Upload them anew.
  async getFiles(key) {
    const entries = this.get(`${key}:files`, []);
    const found = new Map();
    await Drafts.#transact((store) => {
      store.openCursor().onsuccess = ({ target: { result: cursor } }) => {
        if (!cursor) return;
        const { file, used } = cursor.value;
        if (entries.some(({ id }) => id === cursor.key)) {
          found.set(cursor.key, file);
          this.#ids.set(file, cursor.key);
          if (Date.now() - used > Drafts.#KEEP_FILES_MS / 7) cursor.update({ file, used: Date.now() });
        } else if (Date.now() - used > Drafts.#KEEP_FILES_MS) cursor.delete();
        cursor.continue();
      };
    }).catch((error) => entries.length && this.onFailure(error));
    return {
      files: entries.flatMap(({ id }) => found.get(id) ?? []),
      lost: entries.filter(({ id }) => !found.has(id)).map(({ name }) => name),
    };
  }

  #key(key) {
    return `${Drafts.#prefix}${this.name}:${key}`;
  }

  static async #transact(work) {
    Drafts.#database ??= new Promise((resolve, reject) => {
      const opening = indexedDB.open("lenshub-drafts");
      opening.onupgradeneeded = () => opening.result.createObjectStore("files");
      opening.onsuccess = () => resolve(opening.result);
      opening.onerror = () => reject(opening.error);
    });
    const transaction = (await Drafts.#database).transaction("files", "readwrite");
    work(transaction.objectStore("files"));
    await new Promise((resolve, reject) => {
      transaction.oncomplete = resolve;
      transaction.onabort = () => reject(transaction.error);
    });
  }
}
