format: jb-book
root: book/index
chapters:
  - file: notebooks/corpus_counts
  - file: notebooks/adjectives
  - file: notebooks/playground
  - file: book/bibliography
