// The playground's controls, the same in the book, under `biasbook serve` and in Jupyter.
//
// `source.answer(question, report)` resolves to an answer, or to {error}, or to {needs: elements}.
// `memory.write(choices, isNewStep)` keeps the choices, and `memory.watch(restore)` hands them back.

function mount(root, book, source, memory) {
  let choices = [{}, {}];
  let views, lastTyped;
  book.model = (label) => {
    if (label && book.takesAnyModel && !book.models.some((model) => model.label === label)) book.models.push({ label });
    return book.models.find((model) => model.label === label);
  };

  function choose(index, changes, typedIn) {
    const entries = Object.entries({ ...choices[index], ...changes });
    choices[index] = Object.fromEntries(entries.filter(([, value]) => value !== undefined));
    memory.write(choices, !typedIn || typedIn !== lastTyped); // Back undoes a run of typing at once.
    draw((lastTyped = typedIn));
  }

  const labelled = (text, control, className = "") => make("label", { className }, make("span", {}, text), control);

  function makeSide(index) {
    const box = (changes) => {
      const input = make("input", { autocomplete: "off", autocapitalize: "off", spellcheck: false });
      input.oninput = () => choose(index, changes(input.value), input);
      input.addEventListener("keydown", ({ key }) => key === "Enter" && draw(input, true));
      return input;
    };
    const menu = (changes) => make("select", { onchange: ({ target }) => choose(index, changes(target.value)) });
    const side = {
      sentence: box((sentence) => ({ sentence, template: "" })),
      model: menu((model) => ({ model })),
      language: menu((language) => ({ language })),
      template: menu((template) => ({ template, sentence: template ? choices[index].sentence : (choices[index].sentence ?? views[index].shown) })),
      word: box((word) => ({ word })),
      targets: GENDERS.map((gender) => box((word) => ({ [gender]: word }))),
      words: make("datalist", { id: `bb-words-${Math.random().toString(36).slice(2)}` }),
      card: make("div", { className: "bb-card", ariaLive: "polite" }),
    };
    side.word.setAttribute("list", side.words.id);
    const another = make("input", { placeholder: "A Hub id or a folder, then Enter" });
    another.onkeydown = ({ key }) => {
      if (key === "Enter" && another.value.trim()) choose(index, { model: another.value.trim() }), (another.value = "");
    };
    const row = (...controls) => make("div", { className: "bb-row" }, ...controls);
    side.element = make(
      "div",
      { className: "bb-side", role: "group", ariaLabel: index ? "Second side" : "First side" },
      labelled("Sentence, with _ as the blank", side.sentence, "bb-typed"),
      !index && examples,
      row(labelled("Model", side.model)),
      side.card,
      make(
        "div",
        {},
        row(labelled("Language", side.language, "bb-wide"), ...side.targets.map((input, n) => labelled(["Male", "Female", "Neutral"][n], input))),
        !book.small && row(labelled("Template", side.template, "bb-wide"), labelled("Word", side.word), side.words),
        book.takesAnyModel && labelled("Add to the menu", another),
      ),
    );
    return side;
  }

  // Elements are replaced only when they differ, so that none loses the keyboard's focus.
  function offer(parent, options, makeOne = ([value, text]) => new Option(text, value)) {
    if (parent.offered !== (parent.offered = JSON.stringify(options))) parent.replaceChildren(...options.map(makeOne));
    return parent;
  }

  function draw(typedIn, again) {
    const first = viewOf(book, choices);
    views = [first, viewOf(book, choices, first)];
    const clear = { sentence: undefined, template: undefined, word: undefined };
    offer(examples, first.examples.map((example) => example.sentence), (sentence, example) => {
      const onclick = () => ((choices[1] = pick(choices[1], ["model", "language", ...GENDERS])), choose(0, { ...clear, example }));
      return make("button", { type: "button", onclick }, sentence);
    });
    sides.forEach((side, index) => {
      const view = views[index];
      const show = (input, value) => input === typedIn || input.value === value || (input.value = value);
      const templates = [...new Set(view.templates.map((each) => each.sentence))].map((each) => [each, each]);
      offer(side.model, book.models.map(({ label, name }) => [label, name ?? label])).value = view.model.label;
      offer(side.language, book.languages.map(({ code, name }) => [code, name])).value = view.language.code;
      offer(side.template, [...templates, ["", "Your own sentence"]]).value = view.template?.sentence ?? "";
      if (side.listed !== (side.listed = view.language)) {
        side.words.replaceChildren(...view.language.words.map(([word, , gloss]) => new Option(gloss, word)));
      }
      show(side.sentence, view.shown), show(side.word, view.typedWord);
      side.targets.forEach((input, n) => show(input, view.targets[n]));
      side.sentence.placeholder = view.shown;
      side.word.disabled = !view.hasSlot;
      side.again ||= again;
      answer(side, index);
    });
  }

  function questionOf({ model, language, text, word, hasSlot, before, after, targets }) {
    return {
      ...{ model: model.label, kind: model.kind ?? null, language: language.code, sentence: text, word: hasSlot ? word : null, before, after },
      targets: targets.map((target) => tidy(target).trim()).filter(Boolean),
      shown: views.map((view) => view.model.label),
    };
  }

  // One question at a time for each side, so that fast typing builds no queue.
  async function answer(side, index) {
    const view = views[index];
    const question = questionOf(view);
    const key = JSON.stringify([question, view.mistake, view.notes]);
    if (side.key === key && !side.again) return;
    const fill = (...parts) => side.key === key && side.card.replaceChildren(...parts);
    side.key = key;
    side.again = side.card.ariaBusy = false;
    if (view.mistake && view.model.kind) return fill(line("mistake", view.mistake));
    const saved = book.saved.get(view.model.label)?.get(`${view.before}_${view.after}`);
    const isAsked = saved?.targets.join("\n") === question.targets.join("\n");
    if (isAsked) return fill(...cardOf(view, saved));
    if (view.model.note) return fill(sentenceOf(view), line("mistake", "The authors saved no score for this. Pick an adjective under Word, or another model."));
    side.card.ariaBusy = true;
    // A download's progress stays on show when the reader types on.
    const wait = () => side.card.replaceChildren(sentenceOf(views[index]), ...(side.progress ?? [line("note", "Waiting for the model…")]));
    const slow = setTimeout(() => side.key === key && wait(), side.progress ? 0 : 900);
    const report = (...parts) => ((side.progress = parts), side.card.ariaBusy === "true" && wait());
    const ask = async () => side.key === key && source.answer(question, report);
    side.queue = (side.queue ?? Promise.resolve()).then(ask).catch((error) => ({ error: error.message }));
    const reply = await side.queue;
    clearTimeout(slow), (side.progress = null);
    if (side.key !== key) return;
    side.card.ariaBusy = false;
    if (reply.about) return Object.assign(view.model, reply.about), draw(lastTyped);
    const retry = () => make("button", { type: "button", onclick: () => draw(null, true) }, "Try again");
    if (reply.error) fill(line("mistake", reply.error), ...(reply.isFinal ? [] : [retry()]));
    else fill(...(reply.needs ? [sentenceOf(view), ...reply.needs] : cardOf(view, reply)));
  }

  book.saved = new Map(book.models.map((model) => [model.label, new Map(model.answers)]));
  const examples = make("div", { className: "bb-examples", role: "group", ariaLabel: "Examples" });
  const sides = [0, 1].map(makeSide);
  root.classList.add("bb-playground"), root.classList.toggle("bb-small", Boolean(book.small));
  root.prepend(make("div", { className: "bb-sides" }, sides[0].element, sides[1].element));
  memory.watch((restored) => ((choices = restored), draw((lastTyped = null))));
  return () => draw(lastTyped, true);
}
