"""The file handling behind counting and swapping: finding, opening, parsing and writing."""
