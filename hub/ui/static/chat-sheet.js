// The dialog that the server fills. What is typed in it is a draft, so it outlasts a click beside it and a reload.

class Sheet {
  #html = "";

  constructor(dialog, drafts) {
    Object.assign(this, { dialog, drafts });
    dialog.addEventListener("input", ({ target: { form } }) => {
      if (form) drafts.set(Sheet.#key(form), Object.fromEntries(new FormData(form)));
    });
  }

  // No HTML means that the server has taken the form.
  show(html) {
    if (!html) this.dialog.querySelectorAll("form").forEach((form) => this.drafts.set(Sheet.#key(form), null));
    if (html !== this.#html) this.dialog.innerHTML = this.#html = html;
    for (const field of this.dialog.querySelectorAll("form textarea")) {
      field.value = this.drafts.get(Sheet.#key(field.form), {})[field.name] ?? field.value;
    }
    if (!html) this.dialog.close();
    else if (!this.dialog.open) this.dialog.showModal();
  }

  static #key({ dataset }) {
    return `${dataset.action}:${dataset.target}`;
  }
}
