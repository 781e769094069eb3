// The item browser's state and events.

const PAGE_SIZE = 20;

const getElement = (id) => document.getElementById(id);
const form = getElement("filters");
// It stays if the browser is too old to decode the data.
getElement("status").textContent = "Loading the items, which requires a recent browser…";
const data = await loadData(getElement("data"));
const state = { filters: {}, items: [], start: 0 };

function showPage(start) {
  const { items, filters } = state;
  const end = Math.min(start + PAGE_SIZE, items.length);
  const annotator = filters.annotator ? Number(filters.annotator) : null;
  const rows = items.slice(start, end).map((item) => createItemRow(data, item, annotator));
  state.start = start;
  getElement("results").replaceChildren(...rows);
  getElement("page-range").textContent = items.length ? `${start + 1} to ${end}` : "";
  getElement("previous").disabled = start === 0;
  getElement("next").disabled = end === items.length;
}

function describeResult({ items, filters }) {
  const count = formatCount(items.length, "item");
  const selection = data.selections[filters.selection];
  if (!selection) return count;
  const omittedCount = selection.size - selection.gaps.length;
  const omitted = omittedCount ? ` (${formatCount(omittedCount, "more item")} left out)` : "";
  return `${count} · ${selection.caption}${omitted}`;
}

function applyFilters() {
  state.filters = Object.fromEntries(new FormData(form));
  state.items = findItems(data, state.filters);
  getElement("status").textContent = describeResult(state);
  getElement("save").disabled = state.items.length === 0;
  showPage(0);
}

/** Replace all the filters with `values`, which are keyed by the names of the form's controls. */
function setFilters(values) {
  form.reset();
  for (const [name, value] of Object.entries({ selection: "", ...values })) {
    form.elements[name].value = value;
  }
  applyFilters();
}

function turnPage(step) {
  showPage(state.start + step * PAGE_SIZE);
  getElement("results").querySelector("a").focus({ preventScroll: true });
  getElement("status").scrollIntoView();
}

function openItem(item) {
  getElement("detail-title").replaceChildren("Item ", createName(data.ids[item]));
  getElement("detail-body").replaceChildren(...createItemDetail(data, item));
  getElement("detail").showModal();
}

/** Follow a link to `#items`. Its data attributes name an item to open, or the filters to set. */
function followLink(event) {
  const link = event.target.closest('a[href="#items"]');
  if (!link) return;
  const { item, ...filters } = link.dataset;
  if (item !== undefined) {
    event.preventDefault();
    openItem(Number(item));
  } else if (Object.keys(filters).length) {
    getElement("detail").close();
    setFilters(filters);
  }
}

const collator = new Intl.Collator("en", { numeric: true });
const annotatorEntries = [...data.annotators.entries()];
annotatorEntries.sort(([, left], [, right]) => collator.compare(left, right));
for (const [index, name] of annotatorEntries) form.elements.annotator.add(new Option(name, index));

form.addEventListener("input", applyFilters);
form.addEventListener("submit", (event) => event.preventDefault());
document.addEventListener("click", followLink);
getElement("clear").addEventListener("click", () => setFilters({}));
getElement("save").addEventListener("click", () => saveCsv(data, state.items));
getElement("previous").addEventListener("click", () => turnPage(-1));
getElement("next").addEventListener("click", () => turnPage(1));
applyFilters();
