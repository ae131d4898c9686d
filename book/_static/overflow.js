// A table or a formula that is wider than the screen says so, since a phone shows no scroll bar.
addEventListener("DOMContentLoaded", () => {
  const watcher = new ResizeObserver((changes) => {
    for (const { target } of changes) {
      target.previousElementSibling.hidden = target.scrollWidth <= target.clientWidth + 1;
    }
  });
  const boxes = ".bb-table, .bb-maths, .pst-scrollable-table-container, div:has(> table.dataframe)";
  for (const box of document.querySelectorAll(boxes)) {
    const cue = { className: "bb-cue", hidden: true, textContent: "Scroll sideways for the rest →" };
    box.before(Object.assign(document.createElement("p"), cue));
    watcher.observe(box);
  }
});
