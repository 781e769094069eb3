// The page's state and events. A result is shown only while the form holds the input that gave it.

const MODEL_CHANGED_MESSAGE =
  "The server now has another model. Check the form, then predict again.";

let modelForm = null;
let controller = new AbortController();

/** Abort any request in flight, and remove the output of the last one. */
function resetOutput() {
  controller.abort();
  clearResult();
  getElement("status").textContent = "";
  getElement("error").textContent = "";
  document.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
}

function showError(error) {
  getElement("error").textContent = error.message;
  error.control?.setAttribute("aria-invalid", "true");
  error.control?.focus();
}

/** Run `task(signal)` in place of any earlier task, and show `statusText` until it ends. */
async function runTask(task, statusText) {
  resetOutput();
  controller = new AbortController();
  const { signal } = controller;
  getElement("status").textContent = statusText;
  try {
    await task(signal);
  } catch (error) {
    if (!signal.aborted) showError(error);
  } finally {
    if (!signal.aborted) getElement("status").textContent = "";
  }
}

async function loadForm(signal) {
  modelForm = new ModelForm(await fetchJson("model", signal));
  modelForm.textBoxes.values().next().value.focus();
}

/** Rebuild the form and throw, if the server was restarted with a model that has another task. */
async function requireSameModel(signal) {
  const model = await fetchJson("model", signal);
  if (JSON.stringify(model) === JSON.stringify(modelForm.model)) return;
  const previous = modelForm;
  modelForm = new ModelForm(model);
  modelForm.copyTexts(previous);
  getElement("submit").focus();
  throw new Error(MODEL_CHANGED_MESSAGE);
}

async function predictText(signal) {
  await requireSameModel(signal);
  const { model } = modelForm;
  const request = modelForm.buildRequest();
  const response = await fetchJson("predict", signal, request);
  // A restart between the two requests, or a replica with another model, can still change the task.
  if (!model.classes.every((name) => `p_${name}` in response.predictions[0])) {
    throw new Error(MODEL_CHANGED_MESSAGE);
  }
  showResult(model, { request, response, emptyFields: modelForm.findEmptyFields() });
}

function submitForm() {
  return modelForm ? runTask(predictText, "Predicting…") : runTask(loadForm, "Connecting…");
}

function initializePage() {
  const form = document.querySelector("form");
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submitForm();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    submitForm();
  });
  form.addEventListener("input", () => {
    resetOutput();
    getElement("panel-row").hidden = getElement("voters").value !== "panel";
  });
  getElement("predict-url").textContent = `POST ${BASE_URL}predict`;
  getElement("openapi-link").href = `${BASE_URL}openapi.json`;
  if (document.body.dataset.requiresKey === "true") {
    getElement("key-row").hidden = false;
    getElement("key").focus();
  } else {
    submitForm();
  }
}

initializePage();
