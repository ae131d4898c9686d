format: jb-book
root: book/index
parts:
  - caption: Setting out
    chapters:
      - file: notebooks/introduction
      - file: notebooks/background
      - file: notebooks/related_work
      - file: notebooks/experimental_overview
      - file: notebooks/datasets
  - caption: Experiments
    chapters:
      - file: notebooks/corpus_counts
      - file: notebooks/adjectives
      - file: notebooks/occupations
      - file: notebooks/benchmarks
      - file: notebooks/hans_and_hanna
      - file: notebooks/gender_subspace
      - file: notebooks/fine_tuning
  - caption: Taking stock
    chapters:
      - file: notebooks/published
      - file: notebooks/evaluation
      - file: notebooks/report_card
      - file: notebooks/conclusion
  - caption: Using the book
    chapters:
      - file: notebooks/playground
      - file: book/reference
      - file: book/teaching
      - file: book/glossary
      - file: book/bibliography
