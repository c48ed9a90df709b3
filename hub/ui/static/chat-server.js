// The Chat tab's way to the server. Answers and loads stream through gradio's queue; any other action is one call.

class Connection {
  #calling = new Map();

  // `onReply` is given each call's report, or nothing if the call failed.
  constructor(actions, onReply) {
    Object.assign(this, { actions, onReply });
  }

  // `draft` is a function, since an action that waits its turn should say what is true by then.
  async send(action, draft) {
    // gradio offers a listener for each event whose name it finds quoted.
    if (this.actions.answers.includes(action)) trigger("answer", draft());
    else if (this.actions.loads.includes(action)) trigger("fetch_model", draft());
    else if (this.actions.background.includes(action)) await this.#callLatest(action, draft);
    else this.onReply(await server.act(draft()));
  }

  // One call of a kind is under way at a time, and of those that come meanwhile only the last follows it.
  async #callLatest(action, draft) {
    const busy = this.#calling.has(action);
    this.#calling.set(action, draft);
    while (!busy && this.#calling.has(action)) {
      const latest = this.#calling.get(action);
      const report = await server.act(latest());
      if (this.#calling.get(action) === latest) this.#calling.delete(action);
      this.onReply(report);
    }
  }
}
