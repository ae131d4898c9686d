format: jb-book
root: book/index
chapters:
  - file: notebooks/adjectives
  - file: notebooks/playground
  - file: book/bibliography
