// The form for one model, and the request body that it describes.

function createLabel(name, hint, control) {
  return createElement("label", {}, isolateText(name), hint ? createHint(hint) : "", control);
}

/** Return the shares of a judge's selected classes, or null if the judge gave no answer. */
function readJudgeShares(select, classes) {
  const values = Array.from(select.selectedOptions, (option) => option.value).filter(Boolean);
  if (!values.length) return null;
  const indices = new Set(values.map(Number));
  return Object.fromEntries(classes.map((name, index) => [name, Number(indices.has(index))]));
}

function readFeatureValue(input, name) {
  if (input.validity.badInput) throw new ControlError(`“${name}” must be a number.`, input);
  return input.value.trim() || null;
}

/** The form's controls for `model`, which is the response of GET /model. */
class ModelForm {
  // Maps, because a user's name such as `__proto__` is not a safe object key.
  textBoxes = new Map();
  #judgeSelects = new Map();
  #featureInputs = new Map();
  #groups = new Map();

  constructor(model) {
    this.model = model;
    getElement("texts").replaceChildren(...model.fields.map((name) => this.#addTextBox(name)));
    getElement("side-controls").replaceChildren(
      ...model.judges.map((name) => this.#addJudgeSelect(name)),
      ...model.features.map((name) => this.#addFeatureInput(name)),
    );
    getElement("side-inputs").hidden = !model.judges.length && !model.features.length;
    this.#renderVoters();
    getElement("submit").textContent = "Predict";
    getElement("example-body").textContent = JSON.stringify(model.example_request, null, 2);
    getElement("example").hidden = false;
  }

  /** Copy the texts of the same fields from `previous`, or else its judged text. */
  copyTexts(previous) {
    const judgedText = previous.textBoxes.get(previous.model.fields.at(-1)).value;
    for (const [name, box] of this.textBoxes) {
      const fallback = name === this.model.fields.at(-1) ? judgedText : "";
      box.value = previous.textBoxes.get(name)?.value ?? fallback;
    }
  }

  /** Return the names of the fields whose boxes are blank. */
  findEmptyFields() {
    return this.model.fields.filter((name) => !this.textBoxes.get(name).value.trim());
  }

  /** Return the body for POST /predict. Throw a `ControlError` if the form is incomplete. */
  buildRequest() {
    this.#requireTexts();
    const texts = Array.from(this.textBoxes.values(), (box) => box.value);
    const readAll = (controls, readValue) =>
      Object.fromEntries(
        [...controls].map(([name, control]) => [name, [readValue(control, name)]]),
      );
    return {
      texts: [texts],
      judges: readAll(this.#judgeSelects, (select) => readJudgeShares(select, this.model.classes)),
      features: readAll(this.#featureInputs, readFeatureValue),
      // The server counts code points, and `length` counts UTF-16 units.
      explain: [...texts.join("")].length <= this.model.max_explain_characters,
      ...this.#readVoters(),
    };
  }

  #requireTexts() {
    const { fields, required_fields: requiredFields } = this.model;
    const missing = this.findEmptyFields().filter((name) => requiredFields.includes(name));
    if (!missing.length) return;
    const message =
      fields.length > 1 ? `Type a text in ${quoteNames(missing)}.` : "Type a text first.";
    throw new ControlError(message, this.textBoxes.get(missing[0]));
  }

  #readVoters() {
    const { value } = getElement("voters");
    if (value !== "panel") return { group: this.#groups.get(value) };
    const box = getElement("panel");
    const panel = box.value
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
    if (!panel.length) throw new ControlError("Type at least one id in “Annotators”.", box);
    return { panel };
  }

  #addTextBox(name) {
    const isRequired = this.model.required_fields.includes(name);
    const box = createElement("textarea", { rows: isRequired ? 3 : 2, dir: "auto" });
    box.ariaRequired = String(isRequired);
    this.textBoxes.set(name, box);
    return createLabel(
      this.model.fields.length > 1 ? name : "Text",
      isRequired ? "" : "Context",
      box,
    );
  }

  #addJudgeSelect(name) {
    const multiple = this.model.scale === "multilabel";
    const select = createElement(
      "select",
      { multiple },
      new Option("Not given", "", true, true),
      ...(multiple ? [new Option("No label", "-1")] : []),
      ...this.model.classes.map((className, index) => new Option(className, index)),
    );
    this.#judgeSelects.set(name, select);
    return createLabel(
      name,
      multiple ? "This judge's labels. Ctrl or ⌘ selects several." : "This judge's label",
      select,
    );
  }

  #addFeatureInput(name) {
    const isNumeric = this.model.numeric_features.includes(name);
    const input = createElement(
      "input",
      isNumeric ? { type: "number", step: "any" } : { dir: "auto" },
    );
    this.#featureInputs.set(name, input);
    return createLabel(name, isNumeric ? "A number" : "A category, as in training", input);
  }

  #renderVoters() {
    const { annotators, groups } = this.model;
    const options = [new Option("A typical panel", "")];
    for (const [attribute, names] of Object.entries(groups)) {
      for (const name of names) {
        const value = `group-${this.#groups.size}`;
        this.#groups.set(value, { [attribute]: name });
        options.push(new Option(`Annotators with ${attribute} “${name}”`, value));
      }
    }
    getElement("voters").replaceChildren(...options, new Option("Annotators that I name", "panel"));
    getElement("voters-row").hidden = !annotators.length;
    getElement("panel-row").hidden = true;
    getElement("pseudonyms").textContent = annotators.join("\n");
  }
}
