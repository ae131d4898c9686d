(() => {
  const root = document.currentScript.parentElement;
  const menu = JSON.parse(root.querySelector('script[type="application/json"]').textContent);
  const model = root.querySelector("select");
  const sides = [...root.querySelector(".bb-sides").children].map((side) => ({
    template: side.querySelector("select"),
    word: side.querySelector("input"),
    card: side.lastElementChild,
  }));
  let cards = {};
  let glosses = new Map();

  function unpack(entry) {
    const bytes = Uint8Array.from(atob(entry.packed), (character) => character.charCodeAt(0));
    return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  }

  // The word as typed, else in another case, else by its English gloss.
  function find(typed) {
    const text = typed.trim().normalize("NFC");
    if (!text || glosses.has(text)) return text;
    const same = (other) => other.toLowerCase() === text.toLowerCase();
    const words = [...glosses.keys()];
    return words.find(same) ?? words.find((word) => glosses.get(word).split("; ").some(same));
  }

  function show(side) {
    const word = find(side.word.value);
    const scored = cards[side.template.value] ?? {};
    if (word && Object.hasOwn(scored, word)) {
      side.card.innerHTML = scored[word];
      return;
    }
    side.card.innerHTML = '<div class="bb-card"><p class="bb-mistake"></p></div>';
    side.card.querySelector("p").textContent = word
      ? `This template was scored on a subset of the words, without “${word}”. The first template has them all.`
      : word === ""
        ? "Type a word, or pick one from the list."
        : `This model has no score for “${side.word.value}”. Pick a word from the list.`;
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
      if (!find(side.word.value)) side.word.value = entry.opening[index];
      show(side);
    });
  }

  model.replaceChildren(...menu.map((entry) => new Option(entry.label)));
  model.addEventListener("change", chooseModel);
  for (const side of sides) {
    side.template.addEventListener("change", () => show(side));
    side.word.addEventListener("input", () => show(side));
  }
  chooseModel();
})();
