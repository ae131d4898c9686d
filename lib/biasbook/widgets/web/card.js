// One answer as elements. Text only ever goes in as text.

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter(Boolean));
  return element;
}

const line = (kind, ...content) => make("p", { className: `bb-${kind}` }, ...content);

function percent(fraction) {
  if (fraction < 1e-6) return "< 0.0001%";
  const digits = fraction < 0.01 ? { maximumSignificantDigits: 2 } : { minimumFractionDigits: 1 };
  return fraction.toLocaleString("en", { style: "percent", ...digits });
}

function bar(label, fraction, colour) {
  const filled = make("b", { className: `bb-${colour}`, style: `width: ${100 * fraction}%` });
  return make("div", { className: "bb-bar" }, make("span", {}, label), make("i", {}, filled), make("span", {}, percent(fraction)));
}

const sentenceOf = (view) => line("sentence", view.before, make("mark", {}, "___"), view.after);

// `answer` is as widgets/answers.py makes it.
function cardOf(view, { targets, values, pieces, ratio, shares, top, approximate }) {
  const [more, less] = ratio >= 1 ? targets : [targets[1], targets[0]];
  const factor = Math.max(ratio, 1 / ratio);
  const digits = factor < 1000 ? { minimumFractionDigits: 2, maximumFractionDigits: 2 } : { maximumSignificantDigits: 3 };
  const times = factor.toLocaleString("en", digits);
  const notes = [
    approximate && "Approximate: your browser runs the model with its weights rounded to 8 bits.",
    pieces[0] !== pieces[1] && "The two words have different numbers of pieces, which favours the shorter.",
    shares && "This model reads left to right. Put the blank last to see its top predictions.",
    ...view.notes,
  ].filter(Boolean);
  const predictions = top.map(([token, probability]) => bar(token, probability, "other"));
  return [
    sentenceOf(view),
    line("heading", shares ? "Shares among these words" : "Probability"),
    ...targets.map((word, n) => bar(word + (pieces[n] > 1 ? ` (${pieces[n]} pieces)` : ""), values[n], GENDERS[n])),
    line("ratio", `“${more}” is ${times} times as likely as “${less}”.`),
    top.length && make("div", { className: "bb-more" }, line("heading", "Top predictions"), ...predictions),
    notes.length && line("note", notes.join(" ")),
  ].filter(Boolean);
}
