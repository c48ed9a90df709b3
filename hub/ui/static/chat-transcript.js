// The messages that the browser has. The server sends only those after one of them, so a long chat costs no more.

class Transcript {
  #turns = [];
  #stamp = 0;

  // The last message that cannot change when more follow.
  get settled() {
    return this.#turns.at(-3)?.id ?? "";
  }

  // The whole region, from a drawing of its end. There is none for a stale drawing, and `null` for one that does not fit.
  complete({ stamp, html }) {
    if (stamp <= this.#stamp) return undefined;
    const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
    const frame = content.querySelector(".turns");
    const kept = this.#turns.slice(0, this.#turns.findIndex(({ id }) => id === frame.dataset.after) + 1);
    if (frame.dataset.after && !kept.length) return null;
    const added = [...frame.querySelectorAll(":scope > [data-node]")].map((it) => ({ id: it.dataset.node, html: it.outerHTML }));
    frame.insertAdjacentHTML("afterbegin", kept.map((turn) => turn.html).join(""));
    [this.#turns, this.#stamp] = [[...kept, ...added], stamp];
    return { stamp, html: frame.outerHTML };
  }
}
