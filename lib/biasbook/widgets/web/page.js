// In the book, saved answers come first. Then `biasbook serve` answers if it is there, and else the browser itself.

const root = document.currentScript.parentElement;
const home = document.documentElement.dataset.content_root; // Absent where Jupyter shows the page's output.
const folder = new URL(`${home}browser/`, location);
const unzipped = (blob) => new Response(blob.stream().pipeThrough(new DecompressionStream("gzip")));
const serve = () => make("code", {}, "biasbook serve");
let redraw;

// After the #, the choices never reach the server.
const address = {
  write(choices, isNewStep) {
    const pairs = choices.flatMap((side, index) => Object.entries(side).map(([key, value]) => [key + (index + 1), value]));
    const hash = `#${new URLSearchParams(pairs)}`;
    root.querySelector("[data-whole]")?.setAttribute("href", `${home}playground.html${hash}`);
    clearTimeout(address.later);
    const keep = () => home && history[isNewStep ? "pushState" : "replaceState"]({ hash }, "", hash);
    try { keep(); } catch { address.later = setTimeout(keep, 10_000); } // Safari limits how often.
  },
  watch(restore) {
    const read = (event) => {
      const choices = [{}, {}];
      for (const [name, value] of new URLSearchParams((history.state?.hash ?? location.hash).slice(1))) {
        const [, key, side] = name.match(/^(model|language|sentence|template|word|example|male|female|neutral)([12])$/) ?? [];
        if (key) choices[side - 1][key] = value;
      }
      const isHeading = event && location.hash && !Object.keys({ ...choices[0], ...choices[1] }).length;
      if (!isHeading) restore(choices);
    };
    addEventListener("popstate", read);
    root.querySelector("[data-whole]")?.setAttribute("href", `${home}playground.html${location.hash}`);
    read();
  },
};

async function askServer(question) {
  const reply = await fetch("/answer", { method: "POST", body: JSON.stringify(question) }).catch(() => null);
  return reply?.ok ? reply.json() : { error: "The server does not answer. Start biasbook serve again, and press Enter." };
}

const allowed = new Set(); // The models whose button was pressed
const workers = new Map(); // By graph, which a model shares with its fine-tuned versions
const store = window.caches?.open(`biasbook ${folder.pathname}`).catch(() => null);
const filesOf = (index, label) => (index.models[label] ? [index.runtime, ...index.models[label].graph, index.models[label].about, index.models[label].adapter] : []);

async function absent(files) {
  const held = await Promise.all(files.map(async (file) => (await store)?.match(new URL(file.name, folder))));
  return files.filter((file, n) => !held[n] && files.findIndex((other) => other.name === file.name) === n);
}

// A file is named by its content, and gzip's checksum tells a broken one, which is never kept.
async function download(file, advance) {
  const url = new URL(file.name, folder);
  const cache = await store;
  const kept = await (await cache?.match(url))?.blob().then((blob) => unzipped(blob).arrayBuffer()).catch(() => null);
  if (kept) return kept;
  const counter = new TransformStream({ transform: (chunk, out) => (advance(chunk.length), out.enqueue(chunk)) });
  const blob = await new Response((await fetch(url, { cache: "no-store" })).body.pipeThrough(counter)).blob();
  const content = await unzipped(blob).arrayBuffer();
  await cache?.put(url, new Response(blob)).catch(() => {}); // A full disk only costs the next visit a download.
  return content;
}

const progress = { done: 0, total: 0, watchers: new Set() };

async function contents(files) {
  const needed = await absent(files);
  if (progress.done >= progress.total) progress.done = progress.total = 0;
  for (const file of needed) progress.total += file.bytes;
  const advance = (bytes) => ((progress.done += bytes), progress.watchers.forEach((watcher) => watcher()));
  const found = [];
  for (const file of files) {
    const broken = () => {
      progress.done = progress.total = 0;
      throw new Error("The download broke off, or the book has changed. What arrived is kept. If trying again fails, reload the page.");
    };
    found.push(await download(file, advance).catch(broken));
  }
  return found;
}

function startWorker(index, { graph, about }) {
  const worker = new Worker(new URL(index.worker, folder), { type: "module" });
  const waiting = [];
  worker.onmessage = ({ data }) => waiting.shift()(data);
  const stop = () => {
    worker.terminate(), workers.delete(about.name);
    for (const resolve of waiting.splice(0)) resolve({ error: "The model could not run in this browser. It needs about 2 GB of memory." });
    send.isStopped = true;
  };
  const send = (message, given = []) =>
    new Promise((resolve) => (waiting.push(resolve), send.isStopped ? stop() : worker.postMessage(message, given)));
  worker.onerror = stop;
  const ready = contents([index.runtime, about, ...graph]).then((files) => send({ files }, files));
  ready.then((reply) => reply.error && stop(), stop);
  return { send, stop, ready, adapters: new Map() };
}

async function askBrowser(index, question, report, book) {
  const model = index.models[question.model];
  if (!model) {
    const reason = index.reason ?? index.left_out[question.model] ?? "The book has no copy of it for the browser.";
    return { needs: [line("mistake", `This sentence needs the model. ${reason} With the book installed, `, serve(), " answers any sentence.")] };
  }
  if (!allowed.has(question.model) && (await absent(filesOf(index, question.model))).length) {
    const files = await absent(question.shown.flatMap((label) => filesOf(index, label)));
    const size = Math.ceil(files.reduce((sum, file) => sum + file.bytes, 0) / 1e6);
    const onclick = () => (question.shown.forEach((label) => allowed.add(label)), redraw());
    const why = "This sentence needs the model. It downloads once, and what you type never leaves your browser.";
    return { needs: [line("note", why), make("button", { type: "button", onclick }, `Run it in my browser (${size} MB)`)] };
  }
  const inUse = question.shown.map((label) => index.models[label]?.about.name);
  for (const [name, worker] of workers) if (!inUse.includes(name)) worker.stop();
  if (!workers.has(model.about.name)) workers.set(model.about.name, startWorker(index, model));
  const worker = workers.get(model.about.name);
  const meter = make("progress", { ariaLabel: "Download" });
  const status = line("note");
  const watcher = () => {
    const isDone = progress.done >= progress.total;
    isDone ? meter.removeAttribute("value") : (meter.value = progress.done / progress.total);
    status.textContent = isDone ? "Starting the model…" : `Downloading: ${Math.round(progress.done / 1e6)} of ${Math.ceil(progress.total / 1e6)} MB`;
  };
  status.ariaLive = "off"; // A screen reader would read out every megabyte.
  progress.watchers.add(watcher), watcher();
  if (!worker.adapters.has(model.adapter.name)) report(meter, status);
  try {
    const started = await worker.ready;
    if (started.error) return started;
    if (!worker.adapters.has(model.adapter.name)) worker.adapters.set(model.adapter.name, (await contents([model.adapter]))[0]);
  } finally {
    progress.watchers.delete(watcher);
  }
  // As in measures/probe.py: a pronoun with a capital is no name.
  const lowered = question.targets.map((word) => word.toLowerCase());
  const applies = ({ code, pronouns }) => code === question.language || lowered.slice(0, 2).every((word) => pronouns.includes(word));
  const pronouns = book.languages.filter(applies).flatMap((language) => language.pronouns);
  const words = question.targets.map((word, n) => (pronouns.includes(lowered[n]) ? lowered[n] : word));
  return worker.send({ ...question, words, adapter: worker.adapters.get(model.adapter.name) });
}

async function readIndex() {
  const without = (reason) => ({ models: {}, left_out: {}, reason });
  if (!home || location.protocol === "file:") return without("A page that is opened from disk cannot load one.");
  const reply = await fetch(new URL("index.json", folder), { cache: "no-cache" }).catch(() => null);
  return reply?.ok ? reply.json() : without("The book's list of models did not load, so reload the page.");
}

async function start() {
  const packed = Uint8Array.from(atob(root.querySelector("[data-book]").textContent), (character) => character.charCodeAt(0));
  const [book, index] = await Promise.all([unzipped(new Blob([packed])).json(), readIndex()]);
  const unlisted = (index.served ?? []).filter(({ label }) => !book.models.some((model) => model.label === label));
  book.models.push(...unlisted);
  if (!book.models.length) return;
  const answer = (question, report) => (index.served ? askServer(question) : askBrowser(index, question, report, book));
  redraw = mount(root, book, { answer }, address);
  if (index.served) return;
  const leftOut = Object.entries(index.left_out).map(([label, reason]) => `${label} cannot run in the browser. ${reason} `);
  const reasons = index.reason ? `A new sentence needs the model. ${index.reason} ` : leftOut.join("");
  if (!book.small) root.append(line("note", reasons, "With the book installed, ", serve(), " answers any sentence exactly."));
  const current = new Set(Object.keys(index.models).flatMap((label) => filesOf(index, label)).map((file) => file.name));
  const cache = index.runtime && (await store);
  for (const request of (await cache?.keys()) ?? []) {
    if (!current.has(request.url.slice(folder.href.length))) cache.delete(request);
  }
}

start();
