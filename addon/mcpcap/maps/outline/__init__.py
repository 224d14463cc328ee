"""A text with a structure of lines: its definitions, headings, files or outer nodes, each with its line's number."""
