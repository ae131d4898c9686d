// In Jupyter, the kernel answers, and the widget's own state keeps the choices.

export default {
  render({ model, el }) {
    const waiting = new Map();
    model.on("msg:custom", ({ id, ...reply }) => (waiting.get(id)?.(reply), waiting.delete(id)));
    const answer = (question) =>
      new Promise((resolve) => {
        const id = Math.random();
        waiting.set(id, resolve);
        model.send({ id, question });
      });
    mount(el, structuredClone(model.get("book")), { answer }, {
      write: (choices) => (model.set("choices", structuredClone(choices)), model.save_changes()),
      watch: (restore) => restore(structuredClone(model.get("choices"))),
    });
  },
};
