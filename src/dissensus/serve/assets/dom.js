// DOM helpers. The server concatenates the scripts into one module, in the order in page.py.

const getElement = (id) => document.getElementById(id);

/** Create an element. A string among `children` becomes a text node, and is never parsed as HTML. */
function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Isolate a user's string, so that right-to-left text does not reorder its surroundings. */
const isolateText = (text) => createElement("bdi", {}, text);

const createHint = (...children) => createElement("span", { className: "hint" }, ...children);

/** Format `names` as `“a”, “b”, and “c”`. */
const quoteNames = (names) => new Intl.ListFormat("en").format(names.map((name) => `“${name}”`));

/** An error that the user can correct in the form control `control`. */
class ControlError extends Error {
  constructor(message, control) {
    super(message);
    this.control = control;
  }
}
