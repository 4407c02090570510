// Displays the data from lookup.py. Words from the study are only inserted as text nodes.
"use strict";

const COLORS = ["#0072b2", "#d55e00", "#009e73", "#6f4c9b"];
const SVG_TAGS = ["svg", "g", "title", "path", "rect"];
const ROW_HEIGHT = 34, MIN_ARCS_WIDTH = 84, MIN_LEVEL_GAP = 6; // in pixels
const INITIAL_SENTENCE_COUNT = 30, SUGGESTION_COUNT = 8, MAX_WORD_LENGTH = 60;

const getElement = (id) => document.getElementById(id);
const normalizeText = (text) => text.normalize("NFKC").toLowerCase().trim().replace(/[\s_]+/g, " ");
const getKey = (text) => normalizeText(text).replaceAll(" ", ""); // Japanese is typed without spaces.
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

function createNode(tag, attributes, ...children) {
  const node = SVG_TAGS.includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function createButton(onClick, ...children) {
  const node = createNode("button", {}, ...children);
  node.addEventListener("click", () => onClick(node));
  return node;
}

// Returns a function from a row's index to its values, for a matrix from _pack_matrix in lookup.py.
function unpackMatrix({ bits, offset, width, data }) {
  const text = atob(data), bytes = new Uint8Array(text.length);
  for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
  const values = new globalThis[`Uint${bits}Array`](bytes.buffer);
  return (row) => Array.from(values.subarray(row * width, (row + 1) * width), (value) => value + offset);
}

// Returns the number of insertions, deletions, substitutions and adjacent transpositions from `a` to `b`.
function getEditDistance(a, b) {
  let secondPrevious, previous = Array.from({ length: b.length + 1 }, (_, j) => j);
  for (let i = 0; i < a.length; i++) {
    const current = [i + 1];
    for (let j = 0; j < b.length; j++) {
      const transposed = i && j && a[i] === b[j - 1] && a[i - 1] === b[j] ? secondPrevious[j - 1] + 1 : Infinity;
      current.push(Math.min(previous[j + 1] + 1, current[j] + 1, previous[j] + (a[i] !== b[j]), transposed));
    }
    [secondPrevious, previous] = [previous, current];
  }
  return previous[b.length];
}

// Returns the indices of the `keys` that start with `key`, then of those within 2 edits, the nearest first.
function findSimilarKeys(key, keys) {
  const maxDistance = key.length < 4 ? 1 : 2, prefixMatches = [], fuzzyMatches = [];
  keys.forEach((candidate, index) => {
    if (candidate.startsWith(key)) prefixMatches.push(index);
    else if (key.length > 1 && Math.abs(candidate.length - key.length) <= maxDistance) {
      const distance = getEditDistance(key, candidate);
      if (distance <= maxDistance) fuzzyMatches.push([distance, index]);
    }
  });
  fuzzyMatches.sort((a, b) => a[0] - b[0]);
  return [...prefixMatches, ...fuzzyMatches.map(([, index]) => index)];
}

// Returns the words of `wordsByKey` in `query`. For a script without spaces, uses the shortest segmentation.
function splitIntoWords(query, wordsByKey) {
  if (!/[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}]/u.test(query))
    return normalizeText(query).split(/[\s\p{P}]+/u).filter((part) => wordsByKey.has(part)).map((part) => wordsByKey.get(part));
  const key = getKey(query).slice(0, MAX_WORD_LENGTH), best = [[]];
  for (let end = 1; end <= key.length; end++) {
    for (let start = 0; start < end; start++) {
      const word = wordsByKey.get(key.slice(start, end));
      if (best[start] && word && !(best[end]?.length <= best[start].length + 1)) best[end] = [...best[start], word];
    }
  }
  return best[key.length] ?? [];
}

function initWordLookup({ words, models, initialWord }) {
  const input = getElement("word");
  for (const model of models) {
    model.rows = new Map(model.words.map((wordIndex, row) => [words[wordIndex], row]));
    for (const key of ["neighbors", "scores", "overlaps", "recurrences"]) model[key] &&= unpackMatrix(model[key]);
  }
  const indexedWordSet = new Set(models.flatMap((model) => [...model.rows.keys()]));
  const indexedWords = [...indexedWordSet], normalizedWords = indexedWords.map(normalizeText), keys = indexedWords.map(getKey);
  const wordsByKey = new Map(indexedWords.map((word, index) => [keys[index], word]).reverse());
  const createLink = (word) => indexedWordSet.has(word)
    ? createButton(() => { input.value = word; showWord(word); }, word) : createNode("span", {}, word);

  function renderNeighbors(model, row) {
    const heading = createNode("h4", {}, model.name);
    if (row === undefined) {
      const reason = model.vocabularySize > model.words.length ? "Not among its commonest words." : "Not in its vocabulary.";
      return createNode("div", {}, heading, createNode("small", {}, reason));
    }
    const listItems = model.neighbors(row).map((wordIndex, rank) => {
      const recurrence = model.resampleCount ? ` · ${model.recurrences(row)[rank]}/${model.resampleCount}` : "";
      const score = (model.scores(row)[rank] / 100).toFixed(2);
      return createNode("li", {}, createLink(words[wordIndex]), createNode("small", {}, score + recurrence));
    });
    const countText = model.counts.length ? `seen ${formatCount(model.counts[row], "time")}` : "";
    return createNode("div", {}, heading, createNode("ol", {}, ...listItems), createNode("small", {}, countText));
  }

  function renderBoxes(model, row) {
    const word = words[model.words[row]];
    const items = model.overlaps(row).map((value, rank) => {
      const exponent = -value / 100, fraction = 10 ** exponent, side = 40 * Math.sqrt(fraction);
      const square = createNode("svg", { viewBox: "-1 -1 42 42", width: 42, height: 42 },
        createNode("rect", { width: 40, height: 40, fill: "none", stroke: COLORS[0] }),
        createNode("rect", { y: 40 - side, width: side, height: side, fill: COLORS[0] }));
      const text = exponent > -3 ? `${(100 * fraction).toPrecision(fraction > 0.995 ? 3 : 2)}%` : `about 1e${Math.round(exponent)}`;
      return createNode("p", {}, square, createNode("b", {}, words[model.neighbors(row)[rank]]), createNode("small", {}, text));
    });
    const caption = `Each square is a neighbor's box. The filled area is the fraction inside “${word}”, on all dimensions.`;
    return createNode("div", { class: "box" }, createNode("h4", {}, `Its box in ${model.name}`),
      createNode("div", {}, ...items), createNode("small", {}, caption));
  }

  // Returns paragraphs with the reason why `query` has no entry, suggested words, and a hint.
  function explainMissingWord(query) {
    const renderLinks = (label, suggestions) => suggestions.length
      ? [createNode("p", {}, label, ...[...new Set(suggestions)].slice(0, SUGGESTION_COUNT).map(createLink))] : [];
    if (!query) return renderLinks("Try:", indexedWords);
    const rareIndex = words.findIndex((word) => word.length === query.length && normalizeText(word) === normalizeText(query));
    const reverseNeighbors = rareIndex < 0 ? [] : models.map((model) =>
      model.words.filter((_, row) => model.neighbors(row).includes(rareIndex)).map((wordIndex) => words[wordIndex]));
    const truncated = models[reverseNeighbors.findIndex((list) => list.length)] ?? models.find((model) => model.vocabularySize > model.words.length);
    const size = truncated && `${truncated.words.length.toLocaleString("en")} commonest of the ${formatCount(truncated.vocabularySize, "word")} in ${truncated.name}`;
    const reason = !truncated ? "is in no model's vocabulary. The corpus has it too rarely, or not in this form."
      : rareIndex < 0 ? `is not in this page, which has the ${size}. It is rarer than those, or it is not in the vocabulary.`
        : `is too rare for this page, which has the ${size}.`;
    const shellArgument = /^[\p{L}\p{N}_]+$/u.test(query) ? query : "WORD";
    const hint = truncated
      ? ["To search the whole vocabulary, run ", createNode("code", {}, `wordshapes similar data/models/${truncated.name} ${shellArgument}`),
        " in the study. To put a rare word in this page, add it to ", createNode("code", {}, "report.words"), "."]
      : ["To keep rarer words, lower ", createNode("code", {}, "vocab.min_count"), " of the corpus, or add more text."];
    const parts = rareIndex < 0 ? splitIntoWords(query, wordsByKey) : [];
    const similarWords = findSimilarKeys(getKey(query), keys).map((index) => indexedWords[index]);
    return [
      createNode("p", {}, `“${query}” ${reason}`),
      ...renderLinks("The tokenizer may split it. Its parts:", parts.length > 1 ? parts : []),
      ...renderLinks("Close spellings:", parts.length > 1 ? similarWords.filter((word) => !parts.includes(word)) : similarWords),
      ...renderLinks("It is a neighbour of:", reverseNeighbors.flat()),
      createNode("p", {}, ...hint),
    ];
  }

  function showWord(query) {
    const normalized = normalizeText(query);
    const variants = [query, ...indexedWords.filter((_, index) => normalized && normalizedWords[index] === normalized)];
    const modelRows = models.map((model) => [model, model.rows.get(variants.find((word) => model.rows.has(word)))]);
    const matches = modelRows.filter(([, row]) => row !== undefined);
    getElement("word-status").replaceChildren(...(matches.length ? [createNode("p", {}, `Near “${query}”:`)] : explainMissingWord(query)));
    getElement("neighbors").replaceChildren(
      ...(matches.length ? modelRows.map((pair) => renderNeighbors(...pair)) : []),
      ...matches.filter(([model]) => model.overlaps).map((pair) => renderBoxes(...pair)));
  }

  input.value = initialWord;
  input.addEventListener("input", () => showWord(input.value.trim()));
  showWord(initialWord);
}

// Returns the level of each arc of `heads`: the lowest that is above all nested arcs and that no crossing arc has.
function computeArcLevels(heads) {
  const spans = heads.map((head, index) => ({ index, low: Math.min(head - 1, index), high: Math.max(head - 1, index) }))
    .filter(({ index }) => heads[index]).sort((a, b) => a.high - a.low - (b.high - b.low));
  const levels = heads.map(() => 0);
  for (const { index, low, high } of spans) {
    const nested = spans.filter((span) => low <= span.low && span.high <= high);
    levels[index] = 1 + Math.max(...nested.map((span) => levels[span.index]));
    const overlapping = spans.filter((span) => span.index !== index && low < span.high && span.low < high);
    while (overlapping.some((span) => levels[span.index] === levels[index])) levels[index]++;
  }
  return levels;
}

// `words` are laid out vertically, so that any sentence fits a phone. `side` is -1 (left) or 1 (right).
function renderArcs(words, heads, errorIndices, isDirected, side, color) {
  const levels = computeArcLevels(heads), maxLevel = Math.max(...levels);
  const width = Math.max(MIN_ARCS_WIDTH, 10 + MIN_LEVEL_GAP * maxLevel), wordX = side < 0 ? width : 0, levelGap = Math.min(14, (width - 10) / maxLevel);
  const groups = heads.flatMap((head, index) => {
    const isError = errorIndices.includes(index), stroke = isError ? "#c2410c" : color;
    const sign = Math.sign(index + 1 - head), endY = (index + 0.5) * ROW_HEIGHT, startY = (head - 0.5) * ROW_HEIGHT + 8 * sign;
    const outerX = wordX + side * (8 + levelGap * levels[index]), cornerX = outerX - 6 * side;
    const pathData = head
      ? `M${wordX} ${startY}H${cornerX}Q${outerX} ${startY} ${outerX} ${startY + 6 * sign}V${endY - 6 * sign}Q${outerX} ${endY} ${cornerX} ${endY}H${wordX}`
      : `M${wordX + side * width} ${endY}H${wordX}`;
    const arc = createNode("path", { d: pathData, fill: "none", stroke, "stroke-width": 1.4, "stroke-dasharray": isError ? "5 3" : "none" });
    const arrowhead = createNode("path", { d: `M${wordX} ${endY}l${7 * side} -3.5v7z`, fill: stroke });
    const title = createNode("title", {}, `${words[head - 1] ?? "root"} ${isDirected ? "→" : "–"} ${words[index]}`);
    return isDirected || head ? [createNode("g", {}, title, arc, ...(isDirected ? [arrowhead] : []))] : [];
  });
  return createNode("svg", { width, height: heads.length * ROW_HEIGHT }, ...groups);
}

function initTreeLookup({ testSets, probes }) {
  let maxCount;
  getElement("probe").append(...probes.map((probe) => createNode("option", {}, probe.name)));
  // Words are joined without spaces, to match Japanese queries.
  for (const testSet of testSets) testSet.texts = testSet.words.map((words, row) => normalizeText(`${testSet.ids[row]} ${words.join("")}`));

  function showTree(probe, row) {
    const testSet = testSets[probe.testSet], words = testSet.words[row];
    const listItems = words.map((word, index) => {
      const labels = ["relations", "tags"].filter((key) => key in probe).flatMap((key, keyIndex) => {
        const incorrectLabel = probe[key][row][index], goldLabel = testSet[`gold_${key}`][row].split(" ")[index];
        return [keyIndex ? " · " : "", ...(incorrectLabel ? [createNode("s", {}, incorrectLabel), " "] : []), goldLabel];
      });
      return createNode("li", { title: word }, word, createNode("small", {}, ...labels));
    });
    getElement("tree").replaceChildren(
      createNode("p", {}, formatCount(probe.errors[row].length, "wrong arc"), " ", createNode("small", {}, testSet.ids[row])),
      createNode("div", {}, renderArcs(words, probe.heads[row], probe.errors[row], probe.isDirected, -1, COLORS[0]),
        createNode("ol", {}, ...listItems), renderArcs(words, testSet.gold_heads[row], [], probe.isDirected, 1, "#444")));
  }

  function listSentences() {
    const probe = probes[getElement("probe").selectedIndex], testSet = testSets[probe.testSet];
    const terms = normalizeText(getElement("sentence").value).split(" "), maxLength = Number(getElement("length").value);
    const rows = probe.order.filter((row) => testSet.words[row].length <= maxLength
      && terms.every((term) => testSet.texts[row].includes(term)));
    const selectSentence = (row, node) => {
      getElement("sentences").querySelector("[aria-current]")?.removeAttribute("aria-current");
      node.setAttribute("aria-current", "true");
      showTree(probe, row);
    };
    getElement("tree-status").textContent = `${formatCount(rows.length, "sentence")} of ${probe.order.length.toLocaleString("en")}`;
    getElement("sentences").replaceChildren(...rows.slice(0, maxCount).map((row) => createButton((node) => selectSentence(row, node),
      createNode("small", {}, `${probe.errors[row].length} of ${testSet.words[row].length} wrong `), testSet.words[row].join(" "))));
    getElement("more").hidden = rows.length <= maxCount;
  }

  function searchSentences() {
    maxCount = INITIAL_SENTENCE_COUNT;
    listSentences();
    getElement("tree").replaceChildren();
    getElement("sentences").firstChild?.click();
  }

  for (const id of ["probe", "length"]) getElement(id).addEventListener("change", searchSentences);
  getElement("sentence").addEventListener("input", searchSentences);
  getElement("more").addEventListener("click", () => { maxCount *= 4; listSentences(); });
  searchSentences();
}

for (const [kind, initLookup] of [["words", initWordLookup], ["trees", initTreeLookup]]) {
  if (getElement(`${kind}-data`)) {
    getElement(`${kind}-lookup`).hidden = false;
    initLookup(JSON.parse(getElement(`${kind}-data`).textContent));
  }
}
