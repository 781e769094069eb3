// Saving items as CSV. Formulas are escaped as in formats/formula_escaping.py.

const FORMULA_PATTERN = /^'*[=+\-@\t\r]/;
const SIGNED_NUMBER_PATTERN = /^[+-]((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?)?$/;
// Without it, Excel does not read the file as UTF-8.
const BYTE_ORDER_MARK = "\uFEFF";

function formatCell(value) {
  const text = String(value);
  const isFormula = FORMULA_PATTERN.test(text) && !SIGNED_NUMBER_PATTERN.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

/** Return a row for each of `items`: its id, texts, vote counts, voters and predicted shares. */
function formatCsv(data, items) {
  const predictedClasses = data.model ? data.classes : [];
  const header = [
    "id",
    ...data.fields.map((field) => field.name),
    ...data.classes.map((name) => `votes_${name}`),
    "voters",
    ...predictedClasses.map((name) => `p_${name}`),
  ];
  const formatVote = (vote) => `${getAnnotatorName(data, vote)}: ${formatAnswer(data, vote)}`;
  const rows = items.map((item) => [
    data.ids[item],
    ...data.fields.map((field) => field.texts[item]),
    ...countVotes(data, item),
    listVotes(data, item).map(formatVote).join("; "),
    ...(data.percentages[item]?.map((value) => value / 100) ?? predictedClasses.map(() => "")),
  ]);
  return [header, ...rows].map((row) => `${row.map(formatCell).join(",")}\r\n`).join("");
}

function saveCsv(data, items) {
  const blob = new Blob([BYTE_ORDER_MARK, formatCsv(data, items)], { type: "text/csv" });
  const link = createElement("a", { href: URL.createObjectURL(blob), download: "items.csv" });
  link.click();
  URL.revokeObjectURL(link.href);
}
