// Decoding the data that browser_data.py embeds.

/** Return the indices whose successive differences are `gaps`. */
function decodeGaps(gaps) {
  let index = 0;
  return gaps.map((gap) => (index += gap));
}

/** Return the text in the form in which a search compares it. */
function normalizeText(text) {
  return text.normalize("NFKC").toLowerCase();
}

/** Decompress the Base64 in `element`, and add the indices that queries need. */
async function loadData(element) {
  const bytes = Uint8Array.fromBase64(element.textContent);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const data = await new Response(stream).json();

  // The votes of item `i` are from `voteOffsets[i]` up to `voteOffsets[i + 1]`.
  data.voteOffsets = decodeGaps([0, ...data.voteCounts]);
  data.searchTexts = data.ids.map((id, item) =>
    normalizeText([id, ...data.fields.map((field) => field.texts[item])].join("\n")),
  );
  for (const field of data.fields) field.rightToLeft = new Set(decodeGaps(field.rightToLeftGaps));
  data.percentages = [];
  data.errorRanks = new Int32Array(data.ids.length).fill(-1);
  decodeGaps(data.model?.gaps ?? []).forEach((item, index) => {
    data.percentages[item] = data.model.percentages[index];
    data.errorRanks[item] = data.model.errorRanks[index];
  });
  return data;
}

/** Return the indices of the votes on `item`. */
function listVotes(data, item) {
  return Array.from({ length: data.voteCounts[item] }, (_, n) => data.voteOffsets[item] + n);
}

/** Return the number of votes on `item` for each class. */
function countVotes(data, item) {
  const counts = data.classes.map(() => 0);
  for (const vote of listVotes(data, item)) {
    for (const classIndex of data.answers[data.voteAnswers[vote]]) counts[classIndex]++;
  }
  return counts;
}

function formatAnswer(data, vote) {
  const names = data.answers[data.voteAnswers[vote]].map((index) => data.classes[index]);
  return names.join(", ") || "(no label)";
}

function getAnnotatorName(data, vote) {
  return data.annotators[data.voteAnnotators[vote]] ?? "(no id)";
}
