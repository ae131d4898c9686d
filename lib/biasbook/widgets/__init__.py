"""The playground: a live ipywidget and a static page, both drawn by `card`."""
