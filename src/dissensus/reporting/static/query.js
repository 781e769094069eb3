// Filtering and sorting the items. `filters` holds the form's values, and "" means any.

const SORT_KEYS = {
  contested: (data, item) => -data.disagreementRanks[item],
  agreed: (data, item) => data.disagreementRanks[item],
  error: (data, item) => -data.errorRanks[item],
  votes: (data, item) => -data.voteCounts[item],
  file: (data, item) => item,
};
const sortedItemsCache = new Map();

function getSortedItems(data, sort) {
  if (!sortedItemsCache.has(sort)) {
    const keys = data.ids.map((_, item) => SORT_KEYS[sort](data, item));
    sortedItemsCache.set(sort, [...keys.keys()].sort((left, right) => keys[left] - keys[right]));
  }
  return sortedItemsCache.get(sort);
}

/** Return a function that tests whether an index below `size` is one of `indices`. */
function createMembershipTest(indices, size) {
  const mask = new Uint8Array(size);
  for (const index of indices) mask[index] = 1;
  return (index) => mask[index] === 1;
}

/** Return the tests that one and the same vote of an item must pass. */
function createVoteTests(data, { annotator, group, classIndex, dissent }) {
  const tests = [];
  if (annotator) {
    const index = Number(annotator);
    tests.push((vote) => data.voteAnnotators[vote] === index);
  }
  if (group) {
    const isMember = createMembershipTest(data.groups[group], data.annotators.length);
    tests.push((vote) => isMember(data.voteAnnotators[vote]));
  }
  if (classIndex) {
    const hasClass = data.answers.map((answer) => answer.includes(Number(classIndex)));
    tests.push((vote) => hasClass[data.voteAnswers[vote]]);
  }
  if (dissent) tests.push((vote) => data.voteDissents[vote] === 1);
  return tests;
}

/** Return the indices of the items that match all `filters`, in the chosen order. */
function findItems(data, filters) {
  let items = getSortedItems(data, filters.sort);
  for (const key of [filters.selection, filters.agreement, filters.slice].filter(Boolean)) {
    const selected = decodeGaps(data.selections[key].gaps);
    items = items.filter(createMembershipTest(selected, data.ids.length));
  }
  for (const word of normalizeText(filters.search).match(/\S+/g) ?? []) {
    items = items.filter((item) => data.searchTexts[item].includes(word));
  }
  const voteTests = createVoteTests(data, filters);
  if (voteTests.length === 0) return items;
  const isMatch = voteTests.reduce((first, second) => (vote) => first(vote) && second(vote));
  return items.filter((item) => {
    for (let vote = data.voteOffsets[item]; vote < data.voteOffsets[item + 1]; vote++) {
      if (isMatch(vote)) return true;
    }
    return false;
  });
}
