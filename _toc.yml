format: jb-book
root: book/index
chapters:
  - file: notebooks/related_work
  - file: notebooks/corpus_counts
  - file: notebooks/adjectives
  - file: notebooks/hans_and_hanna
  - file: notebooks/gender_subspace
  - file: notebooks/playground
  - file: book/bibliography
