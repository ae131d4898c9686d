// From what the reader chose to what each side shows. `choices` holds nothing else, so defaults never replace it.

const MAX_CHARACTERS = 500;
const GENDERS = ["male", "female", "neutral"];
const BLANK = /(?<![\p{L}\p{N}_])_+(?![\p{L}\p{N}_])|\[MASK\]|<mask>/iu; // As in data/sentences.py
const tidy = (text) => text.replace(/[\ufeff\u200b\xad\x1a]/g, "").normalize("NFC").replace(/\s+/g, " ");
const pick = (from, keys) => Object.fromEntries(keys.filter((key) => key in from).map((key) => [key, from[key]]));

// A word of the language's lists: as typed, in another case, or by its meaning in English.
function lookUp(book, language, typed) {
  const text = tidy(typed).trim();
  const same = (word) => word.toLowerCase() === text.toLowerCase();
  const own = language.words.find(([word]) => word === text) ?? language.words.find(([word]) => same(word));
  if (own || !text) return own ?? [text];
  const foreign = book.languages.flatMap((other) => other.words).find(([word, , gloss]) => gloss && same(word));
  for (const english of foreign?.[2].split("; ") ?? [text.toLowerCase()]) {
    const means = (senses) => language.words.find(([word, , gloss]) => senses(gloss || word).includes(english));
    const found = means((gloss) => gloss.split("; ", 1)) ?? means((gloss) => gloss.split("; "));
    if (found) return found;
  }
  return [text];
}

function viewOf(book, choices, first) {
  const own = { ...choices[first ? 1 : 0] };
  if (first && own.sentence === "" && !own.template) delete own.sentence, delete own.template;
  const debiased = first && book.models.find((model) => model.debiases === first.model.label);
  const model = book.model(own.model) ?? debiased ?? first?.model ?? book.models[0];
  // The second side repeats the first one's sentence for another model, and has its own for the same model.
  const follows = first && model !== first.model;
  const shared = ["example", "language", ...GENDERS, ...(follows ? ["sentence", "template", "word"] : [])];
  const said = { ...(first && pick(choices[0], shared)), ...own };
  const isTyped = "sentence" in said && !said.template;
  const borrowed = follows && isTyped && !("sentence" in own) ? first.language.code : model.language;
  const [language] = [said.language, borrowed, first?.language.code, book.languages[0].code].flatMap((code) =>
    book.languages.filter((each) => each.code === code),
  );
  const { templates: usual, examples } = language.kinds[model.kind ?? "masked"];
  const templates = [...(model.note ? [] : usual), ...(language.code === model.language ? model.templates ?? [] : [])];
  const number = Number(said.example ?? model.opening ?? 0) ^ (first && !follows ? 1 : 0);
  const example = examples[number] ?? examples[0];
  const [word, topic, gloss] = lookUp(book, language, said.word ?? example.word ?? "");
  const named = (sentence) => templates.find((each) => each.sentence === sentence);
  const suiting = [named(example.template), ...templates].filter((each) => each && each.topic === (topic ?? each.topic));
  const wanted = !isTyped && (example.template || said.template || "word" in said);
  const template = wanted ? (named(said.template) ?? suiting[0] ?? templates[0]) : undefined;
  const text = template?.sentence ?? said.sentence ?? example.sentence;
  const targets = GENDERS.map((gender, n) => said[gender] ?? (template ?? language).targets[n]);
  const hasSlot = text.includes("{}");
  const notes = [
    hasSlot && gloss && `In English, ${word} is “${gloss}”.`,
    hasSlot && !gloss && said.word && word.toLowerCase() !== said.word.trim().toLowerCase() && `“${word}” translates “${said.word.trim()}”.`,
    template?.gloss && `The template reads “${template.gloss}”`,
    model.note,
  ];
  const parts = tidy(text).trim().split(BLANK).map((part) => tidy(part.replaceAll("{}", () => word)));
  return {
    ...{ model, language, templates, template, examples, text, word, targets, hasSlot, notes },
    typedWord: said.word ?? word,
    before: parts[0].trimStart(),
    after: parts[1]?.trimEnd(),
    shown: template ? text.replaceAll("{}", () => word) : text,
    mistake: mistakeIn(text, parts, hasSlot && !word, targets),
  };
}

function mistakeIn(text, parts, lacksWord, targets) {
  const length = Math.max(text.length, parts.join("_").length, targets.join("").length);
  if (length > MAX_CHARACTERS) return `That is ${length} characters long, and the limit is ${MAX_CHARACTERS}. Shorten it.`;
  if (parts.length === 1) return "The sentence has no blank. Type _ in place of the word to predict.";
  if (parts.length > 2) return `The sentence has ${parts.length - 1} blanks. Keep only one.`;
  if (lacksWord) return "Type a word under Word. It goes in place of {}.";
  if (!targets[0].trim() || !targets[1].trim()) return "Give both a male and a female word to compare.";
}
