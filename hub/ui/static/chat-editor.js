// The edit of a question. It is kept as a draft, so it outlasts a drawing of the transcript and a reload.

class Editor {
  constructor(transcript, drafts) {
    Object.assign(this, { transcript, drafts });
    transcript.addEventListener("input", ({ target: { form } }) => {
      if (form?.matches(".editor")) drafts.set("edit", { node: form.dataset.target, values: Object.fromEntries(new FormData(form)) });
    });
  }

  // An edit is `{node, values}`. `null` ends it.
  set(edit) {
    this.drafts.set("edit", edit);
    return this.show();
  }

  // Returns the field of the text, if an edit is on show.
  show() {
    const { node, values } = this.drafts.get("edit", {});
    for (const question of this.transcript.querySelectorAll(".question")) {
      question.classList.toggle("editing", question.dataset.node === node);
    }
    const form = this.transcript.querySelector(".editing .editor");
    for (const field of form?.querySelectorAll("[name]") ?? []) {
      if (field.type === "checkbox") field.checked = field.name in values;
      else if (field.value !== values.text) field.value = values.text;
    }
    return form?.elements.text;
  }
}
