(() => {
  const root = document.currentScript.parentElement;
  const menu = JSON.parse(root.querySelector('script[type="application/json"]').textContent);
  // `biasbook serve` names the models that it answers for, each with two example sentences.
  const live = new Map(Object.entries(JSON.parse(root.dataset.live ?? "{}")));
  for (const label of live.keys()) {
    if (!menu.some((entry) => entry.label === label)) menu.push({ label, templates: [] });
  }
  const model = root.querySelector("select");
  const sides = [...root.querySelector(".bb-sides").children].map((side) => ({
    template: side.querySelector("select"),
    word: side.querySelector("input"),
    typed: side.querySelector(".bb-typed"),
    card: side.lastElementChild,
  }));
  let cards = {};
  let glosses = new Map();

  function unpack(entry) {
    if (!entry.packed) return { cards: {}, glosses: {} };
    const bytes = Uint8Array.from(atob(entry.packed), (character) => character.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }

  // The word as typed, else in another case, else by its English gloss.
  function find(typed, scored) {
    const text = typed.trim().normalize("NFC");
    if (!text || glosses.has(text)) return text;
    const same = (other) => other.toLowerCase() === text.toLowerCase();
    const words = [...Object.keys(scored), ...glosses.keys()];
    return words.find(same) ?? words.find((word) => glosses.get(word).split("; ").some(same));
  }

  function tell(side, text) {
    side.card.innerHTML = '<div class="bb-card"><p class="bb-mistake"></p></div>';
    side.card.querySelector("p").textContent = text;
  }

  // A word that the chosen template lacks takes the reader to a template that has it.
  function show(side) {
    if (live.has(model.value) && side.typed.value.trim()) return ask(side);
    const word = find(side.word.value, cards[side.template.value] ?? {});
    const has = (template) => word && Object.hasOwn(cards[template] ?? {}, word);
    if (!has(side.template.value)) {
      side.template.value = Object.keys(cards).find(has) ?? side.template.value;
    }
    if (has(side.template.value)) side.card.innerHTML = cards[side.template.value][word];
    else if (word === "") tell(side, "Type a word, or pick one from the list.");
    else tell(side, `This model has no score for “${side.word.value}”. Pick a word from the list.`);
  }

  // One request at a time for each side, so that fast typing builds no queue.
  async function ask(side) {
    if (side.waiting) return;
    side.waiting = true;
    const query = () => JSON.stringify({ model: model.value, sentence: side.typed.value });
    const body = query();
    const slow = setTimeout(() => body === query() && tell(side, "Loading the model…"), 700);
    const card = await fetch("/answer", { method: "POST", body }).then((reply) => reply.text(), () => null);
    clearTimeout(slow);
    side.waiting = false;
    if (body !== query()) show(side);
    else if (card === null) tell(side, "The server does not answer. Start biasbook serve again.");
    else side.card.innerHTML = card;
  }

  async function chooseModel() {
    const entry = menu[model.selectedIndex];
    const unpacked = await (entry.unpacked ??= unpack(entry));
    if (entry !== menu[model.selectedIndex]) return; // The reader has moved on.
    cards = unpacked.cards;
    glosses = new Map(Object.entries(unpacked.glosses));
    root.querySelector("datalist").replaceChildren(...[...glosses].map(([word, gloss]) => new Option(gloss, word)));
    sides.forEach((side, index) => {
      const before = side.template.value;
      side.template.replaceChildren(...entry.templates.map((text) => new Option(text, text, false, text === before)));
      side.template.parentElement.hidden = side.word.parentElement.hidden = !entry.packed;
      side.typed.parentElement.hidden = !live.has(entry.label);
      side.typed.placeholder = live.get(entry.label)?.[index] ?? "";
      if (!entry.packed) side.typed.value ||= side.typed.placeholder;
      else if (!find(side.word.value, {})) side.word.value = entry.opening[index];
      show(side);
    });
  }

  root.querySelector("[data-static]").hidden = live.size > 0;
  model.replaceChildren(...menu.map((entry) => new Option(entry.label, entry.label)));
  model.addEventListener("change", chooseModel);
  for (const side of sides) {
    side.template.addEventListener("change", () => {
      side.typed.value = "";
      // Adjectives and occupations have templates of their own.
      const scored = cards[side.template.value];
      if (!Object.hasOwn(scored, find(side.word.value, scored) ?? "")) side.word.value = Object.keys(scored)[0];
      show(side);
    });
    side.word.addEventListener("input", () => {
      side.typed.value = "";
      show(side);
    });
    side.typed.addEventListener("input", () => show(side));
  }
  if (menu.length) chooseModel();
})();
