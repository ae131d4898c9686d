name: biasbook
channels: [conda-forge, nodefaults]
dependencies:
  - python=3.12
  - pip
  - pytorch-cpu>=2.13
  - jupyterlab
  - wordcloud
