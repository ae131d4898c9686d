title: biasbook
author: The biasbook authors
copyright: "2027"
# Your public repository. Once it is set, each chapter links to itself in Binder.
repository:
  url: ""
only_build_toc_files: true
bibtex_bibfiles: [references.bib]

# `biasbook build` executes the chapters, once per model.
execute:
  execute_notebooks: "off"

parse:
  myst_enable_extensions: [colon_fence, deflist, dollarmath]

sphinx:
  extra_extensions: [biasbook.build.sphinx_extension, sphinx.ext.autodoc, sphinx.ext.napoleon]
  config:
    language: en
    html_math_renderer: mathml
    html_copy_source: false
    html_context: { default_mode: auto }
    bibtex_reference_style: author_year
    # The reference page needs only the docstrings, and these take seconds to import.
    autodoc_mock_imports: [torch, transformers, biasbook.scoring]
    autodoc_typehints: none
    html_theme_options:
      navbar_persistent: []
      use_download_button: false
      home_page_in_toc: true
      search_bar_text: Search this book
