// The elements of one item. Users' text enters the page only as text nodes.

const PREVIEW_LENGTH = 400;

function createElement(tag, properties = {}, children = []) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children) element.append(child);
  return element;
}

/** Isolate `name`, so that its direction does not reorder the text around it. */
function createName(name) {
  return createElement("bdi", {}, [name]);
}

function createAnswer(data, vote) {
  return createElement("q", {}, [createName(formatAnswer(data, vote))]);
}

function formatCount(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** Return a bar and a key for each class's value in `values`. */
function createShares(data, caption, values, unit = "") {
  const bar = createElement("div", { className: "bar", hidden: data.isMultilabel });
  const key = createElement("div", { className: "key" }, [createElement("b", {}, [caption])]);
  values.forEach((value, index) => {
    if (value === 0) return;
    const background = `background: ${data.colours[index]}`;
    const swatch = createElement("i", { className: "swatch", style: background });
    const label = [swatch, createName(data.classes[index]), `: ${value}${unit}`];
    bar.append(createElement("span", { style: `flex: ${value}; ${background}` }));
    key.append(createElement("span", {}, label));
  });
  return [bar, key];
}

function createSummary(data, item) {
  const caption = formatCount(data.voteCounts[item], "vote");
  const summary = createElement("div", {}, createShares(data, caption, countVotes(data, item)));
  if (data.percentages[item]) {
    summary.append(...createShares(data, "Model", data.percentages[item], "%"));
  } else if (data.model) {
    summary.append(createElement("div", { className: "quiet" }, ["Seen in training: not scored"]));
  }
  return summary;
}

function createText(field, item, maxLength = Infinity) {
  const text = field.texts[item];
  const shown = text.length > maxLength ? `${text.slice(0, maxLength).toWellFormed()}…` : text;
  const dir = field.rightToLeft.has(item) ? "rtl" : "ltr";
  return createElement("p", { className: "text", dir }, [shown]);
}

/** Return the list entry of `item`, with the vote of `annotator` if that is an index. */
function createItemRow(data, item, annotator) {
  const texts = data.fields.map((field) => createText(field, item, PREVIEW_LENGTH));
  for (const context of texts.slice(0, -1)) context.classList.add("quiet");
  const link = createElement("a", { className: "quiet", href: "#items" }, [
    "Item ",
    createName(data.ids[item].slice(0, PREVIEW_LENGTH)),
  ]);
  link.dataset.item = item;
  const summary = createSummary(data, item);
  for (const vote of listVotes(data, item)) {
    if (data.voteAnnotators[vote] !== annotator) continue;
    const name = createName(getAnnotatorName(data, vote));
    summary.append(createElement("mark", {}, [name, " chose ", createAnswer(data, vote)]));
  }
  return createElement("li", {}, [createElement("div", {}, [...texts, link]), summary]);
}

function createVoterName(data, vote) {
  const name = createName(getAnnotatorName(data, vote));
  if (data.voteAnnotators[vote] < 0) return name;
  const link = createElement("a", { href: "#items" }, [name]);
  link.dataset.annotator = data.voteAnnotators[vote];
  return link;
}

/** Return the whole texts of `item` under their field names, and its voters by answer. */
function createItemDetail(data, item) {
  const votesByAnswer = Map.groupBy(listVotes(data, item), (vote) => data.voteAnswers[vote]);
  const answers = [...votesByAnswer.values()].sort((left, right) => right.length - left.length);
  return [
    ...data.fields.flatMap((field) => [
      createElement("h3", {}, [createName(field.name)]),
      createText(field, item),
    ]),
    createElement("h3", {}, ["Votes"]),
    createSummary(data, item),
    createElement(
      "dl",
      { className: "voters" },
      answers.flatMap((votes) => [
        createElement("dt", {}, ["Chose ", createAnswer(data, votes[0])]),
        createElement("dd", {}, votes.map((vote) => createVoterName(data, vote))),
      ]),
    ),
  ];
}
