// The values of the sidebar's fields. They are kept here, so they outlast a drawing of the fields for another model.

class Settings {
  values = {};
  #beforeReset;

  constructor(sidebar, onChange) {
    this.sidebar = sidebar;
    sidebar.addEventListener("input", ({ target }) => {
      this.values[target.dataset.for ?? target.name] = target.value;
      this.#offerUndo(null);
      this.show(target);
      onChange();
    });
  }

  replace(values) {
    this.values = { ...values };
    this.#offerUndo(null);
    this.show();
  }

  reset(values) {
    const before = this.values;
    this.replace(values);
    this.#offerUndo(before);
  }

  undoReset() {
    this.replace(this.#beforeReset ?? this.values);
  }

  #offerUndo(values) {
    this.#beforeReset = values;
    this.sidebar.toggleAttribute("data-reset", Boolean(values));
  }

  forgetKnobs() {
    this.replace(Object.fromEntries(Object.entries(this.values).filter(([name]) => !name.startsWith("knob."))));
  }

  show(except) {
    // A link, a draft or an earlier chat may have brought another value.
    for (const field of this.sidebar.querySelectorAll("[data-locked]")) this.values[field.name] = field.dataset.locked;
    for (const field of this.sidebar.querySelectorAll("[name]")) {
      if (field !== except) field.value = this.values[field.name] || (field.options?.[0].value ?? "");
      const slider = field.parentElement.querySelector("[data-for]");
      if (slider && slider !== except) slider.value = field.value || field.placeholder;
    }
  }
}
