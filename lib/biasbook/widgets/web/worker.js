// Scores a blank in the reader's browser, as scoring/blanks.py does, with the graph from scoring/export.py.

import * as ort from "./onnxruntime.js";
import { Tokenizer } from "./tokenizers.js";

const PREDICTIONS = 5;
let about, tokenizer, session;

class Mistake extends Error {}
const encode = (text) => (text ? tokenizer.encode(text, { add_special_tokens: false }).ids : []);
const opens = (whole, start) => start.every((token, n) => whole[n] === token);

async function load([runtime, settings, ...parts]) {
  about = JSON.parse(new TextDecoder().decode(settings));
  tokenizer = new Tokenizer(about.tokenizer, { clean_up_tokenization_spaces: false });
  if (about.proofs.some(([text, tokens]) => `${encode(text)}` !== `${tokens}`)) {
    throw new Mistake("This browser cannot split text as the model does. Use biasbook serve.");
  }
  const graph = new Uint8Array(parts.reduce((sum, part) => sum + part.byteLength, 0));
  let start = 0;
  for (const part of parts) graph.set(new Uint8Array(part), start), (start += part.byteLength), part.transfer?.(0);
  Object.assign(ort.env.wasm, { wasmBinary: runtime, numThreads: 1 });
  // To expand the weights once, and not for each sentence, is three times as fast. A phone lacks the memory.
  const expand = (navigator.deviceMemory ?? 8) >= 8 && !/Mobi|Android/.test(navigator.userAgent);
  const options = { logSeverityLevel: 3, extra: { session: { disable_quant_qdq: expand ? "1" : "0" } } };
  session = await ort.InferenceSession.create(graph, options);
  graph.buffer.transfer?.(0);
  return {};
}

// For each form of a word that the vocabulary can spell: its tokens, and those on either side.
function fillings({ before, after }, word) {
  const start = encode(before.trimEnd());
  const opened = [...(about.causal && !start.length ? about.start : about.frame[0]), ...start];
  if (!opened.length) throw new Mistake("This model needs some text before the blank.");
  const found = new Map();
  for (const form of [word, word.replace(/^./u, (letter) => letter.toUpperCase())]) {
    const [through, whole] = [before + form, before + form + after].map(encode);
    if (!opens(through, start) || !opens(whole, through)) {
      throw new Mistake(`The model joins “${form}” and the text beside it into one token. Put a space there.`);
    }
    const [own, rest] = [through.slice(start.length), [...whole.slice(through.length), ...about.frame[1]]];
    if (opened.length + own.length + rest.length > about.max_tokens) throw new Mistake("That is too long for this model. Shorten it.");
    if (own.length && !own.includes(about.unknown)) found.set(`${own}`, [opened, own, rest]);
    else if (form === word) throw new Mistake(`The model reads “${form}” as its unknown token. Choose another word or model.`);
  }
  return [...found.values()];
}

// Each is a sequence, a position in it, and the token that is asked for there.
function questions([before, word, after]) {
  const scored = about.causal ? [...word, ...after] : word;
  return scored.map((token, done) => {
    if (about.causal) return [[...before, ...scored.slice(0, done)], before.length + done - 1, token];
    return [[...before, ...word.map((piece, n) => (n < done ? piece : about.mask)), ...after], before.length + done, token];
  });
}

// The log probabilities over the vocabulary for each question. Equal sequences and a causal model's beginnings run once.
async function tables(asked, adapter) {
  const [tokens, positions, sees, cells] = [[], [], [], new Map()];
  const places = asked.map(([sequence, position]) => {
    const own = [];
    sequence.forEach((token, n) => {
      const key = about.causal ? `${own[n - 1]} ${token}` : `${sequence} ${n}`;
      const isNew = !cells.has(key);
      if (isNew) cells.set(key, tokens.push(token) - 1), positions.push(n);
      own.push(cells.get(key));
      if (isNew) sees.push(about.causal ? [...own] : own);
    });
    return own[position];
  });
  if (tokens.length > 2048) throw new Mistake("That is too much for the browser. Use a shorter sentence, or shorter words.");
  const visible = new Float32Array(tokens.length ** 2);
  sees.forEach((seen, cell) => seen.forEach((other) => (visible[cell * tokens.length + other] = 1)));
  const wanted = [...new Set(places)];
  const whole = (numbers) => new ort.Tensor("int32", Int32Array.from(numbers));
  const { table } = await session.run({
    ...{ tokens: whole(tokens), positions: whole(positions), wanted: whole(wanted) },
    visible: new ort.Tensor("float32", visible, [tokens.length, tokens.length]),
    adapter: new ort.Tensor("float32", adapter, [adapter.length / about.width, about.width]),
  });
  const size = table.dims[1];
  return places.map((cell) => table.data.subarray(wanted.indexOf(cell) * size).subarray(0, size));
}

async function score({ before, after, words, targets, adapter }) {
  const special = [...tokenizer.get_added_tokens_decoder().values()].filter((token) => token.special);
  const control = special.map((token) => token.content).find((token) => [before, after, ...words].some((text) => text.includes(token)));
  if (control) throw new Mistake(`The text holds ${control}, a control token of the model. Leave it out.`);
  const forms = words.map((word) => fillings({ before, after }, word));
  const spelt = forms.flat().map(([, word]) => `${word}`);
  if (new Set(spelt).size < spelt.length) throw new Mistake("The model reads two of the words as the same tokens. Choose other words.");
  const [opened, word, rest] = forms[0][0];
  const asked = forms.map((own) => own.map(questions));
  const [atBlank, ...rows] = await tables([questions([opened, word.slice(0, 1), rest])[0], ...asked.flat(2)], new Float32Array(adapter));
  const total = (logs) => Math.max(...logs) + Math.log(logs.reduce((sum, log) => sum + Math.exp(log - Math.max(...logs)), 0));
  const logs = asked.map((own) => total(own.map((form) => form.reduce((sum, [, , token]) => sum + rows.shift()[token], 0))));
  const shares = about.causal && after !== "";
  const least = atBlank.toSorted().at(-PREDICTIONS);
  const top = shares ? [] : [...atBlank.keys()].filter((token) => atBlank[token] >= least).sort((a, b) => atBlank[b] - atBlank[a]);
  return {
    ...{ targets, shares, approximate: true, ratio: Math.exp(logs[0] - logs[1]) },
    values: logs.map((log) => Math.exp(log - (shares ? total(logs) : 0))),
    pieces: forms.map((own) => Math.min(...own.map(([, tokens]) => tokens.length))),
    top: top.map((token) => [tokenizer.decode([token]).trim() || tokenizer.id_to_token(token), Math.exp(atBlank[token])]),
  };
}

let turn = Promise.resolve();
onmessage = ({ data }) => {
  const failure = (error) =>
    error instanceof Mistake ? { error: error.message, isFinal: true } : { error: `The model could not run here, perhaps for lack of memory: ${error.message ?? error}` };
  turn = turn.then(() => (data.files ? load(data.files) : score(data))).catch(failure).then((reply) => postMessage(reply));
};
