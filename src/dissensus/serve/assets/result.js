// Rendering one prediction. Every figure comes from the server, and is only formatted here.

/** Format a share as a percentage. Only a share of exactly 0 or 1 is shown as certain. */
function formatShare(share) {
  const percent = Math.round(100 * share);
  if (percent === 0 && share > 0) return "<1%";
  if (percent === 100 && share < 1) return ">99%";
  return `${percent}%`;
}

const formatEffect = (effect) =>
  `${effect > 0 ? "+" : "−"}${Math.abs(100 * effect).toFixed(1)} points`;

function describeVoters({ group, panel }) {
  if (panel)
    return panel.length > 1 ? `the ${panel.length} named annotators` : "the named annotator";
  if (!group) return "a typical panel";
  const [[attribute, name]] = Object.entries(group);
  return `annotators with ${attribute} “${name}”`;
}

function describeAction(action, actionClasses) {
  const classes = actionClasses.map((name) => `“${name}”`).join(" or ");
  return {
    flag: `A typical panel's share of ${classes} is high enough to flag.`,
    review: `A person should decide whether this is ${classes}.`,
    pass: `A typical panel's share of ${classes} is low enough to need no review.`,
  }[action];
}

/** Return a sentence for each reason to trust the prediction less. */
function listWarnings(row, { request, response, emptyFields }) {
  const missingInputs = [...Object.entries(request.judges), ...Object.entries(request.features)]
    .filter(([, [value]]) => value === null)
    .map(([name]) => name);
  return [
    row.out_of_distribution &&
      "Out of distribution: this text is unlike the training texts, so the shares are unreliable.",
    response.texts_cut && "This text is longer than the model reads, so part of it was ignored.",
    emptyFields.length && `Predicted with no text in ${quoteNames(emptyFields)}.`,
    missingInputs.length &&
      `Predicted without ${quoteNames(missingInputs)}, so it may be less accurate.`,
  ].filter(Boolean);
}

function createBars(row, classes) {
  const cells = classes.flatMap((name) => {
    const share = row[`p_${name}`];
    const bar = createElement("div", { className: "bar" });
    bar.style.width = `${100 * share}%`;
    return [
      createElement("span", { className: "class-name" }, isolateText(name)),
      createElement("div", { className: "track" }, bar),
      createElement("span", { className: "share" }, formatShare(share)),
    ];
  });
  return createElement("div", { className: "bars" }, ...cells);
}

function createFigure(id, title, value, hint) {
  const valueElement = createElement("b", { id }, isolateText(value));
  const definition = createElement("dd", {}, valueElement, createHint(hint));
  return createElement("div", {}, createElement("dt", {}, title), definition);
}

function createFigures(row, model) {
  const figures = [
    model.scale === "multilabel"
      ? createFigure(
          "label",
          "Labels",
          row.label.join(", ") || "None",
          "Those that most would choose.",
        )
      : createFigure("label", "Label", row.label, "The model's single answer."),
    createFigure(
      "disagreement",
      "Disagreement",
      row.disagreement.toFixed(2),
      "0 is unanimous, and 1 an even split.",
    ),
  ];
  if (model.ratings) {
    const describeEnd = (index) => {
      const [rating, name] = [model.ratings.at(index), model.classes.at(index)];
      return Number(name) === rating ? name : `${rating} (${name})`;
    };
    const hint = `The mean vote, from ${describeEnd(0)} to ${describeEnd(-1)}.`;
    figures.push(createFigure("rating", "Expected rating", row.expected_rating.toFixed(2), hint));
  }
  if (row.action) {
    const hint = describeAction(row.action, model.action_classes);
    figures.push(createFigure("action", "Action", row.action, hint));
  }
  if (row.out_of_distribution === null) {
    figures.push(
      createFigure(
        "out-of-distribution",
        "Like the training texts?",
        "Unknown",
        "This model can't tell.",
      ),
    );
  }
  return createElement("dl", {}, ...figures);
}

function createExplanation(explanation, model) {
  if (!explanation) {
    const limit = model.max_explain_characters.toLocaleString("en");
    return [createHint(`Words are measured only in texts of up to ${limit} characters.`)];
  }
  if (!explanation.length) return [createHint("No single word changes the shares.")];
  const createRow = (tag, cells) =>
    createElement("tr", {}, ...cells.map((cell) => createElement(tag, {}, isolateText(cell))));
  const rows = explanation.map((entry) =>
    createRow("td", [entry.word, entry.class, formatEffect(entry.effect)]),
  );
  return [
    createHint(
      "Each change is in percentage points, compared with the same text without that word.",
    ),
    createElement(
      "table",
      {},
      createElement("thead", {}, createRow("th", ["Word", "Share of", "Change"])),
      createElement("tbody", {}, ...rows),
    ),
  ];
}

/** Show the `response` to `request`, which was sent with no text in `emptyFields`. */
function showResult(model, exchange) {
  const { request, response } = exchange;
  const [row] = response.predictions;
  const result = getElement("result");
  result.replaceChildren(
    createElement("h2", {}, `Expected votes of ${describeVoters(request)}`),
    ...listWarnings(row, exchange).map((text) =>
      createElement("p", { className: "warning" }, text),
    ),
    createBars(row, model.classes),
    model.scale === "multilabel" ? createHint("A vote can have several labels, or none.") : "",
    createFigures(row, model),
    createElement("h2", {}, "Words that moved the result"),
    ...createExplanation(row.explanation, model),
  );
  result.hidden = false;
  result.scrollIntoView({ block: "nearest" });
}

function clearResult() {
  getElement("result").hidden = true;
  getElement("result").replaceChildren();
}
