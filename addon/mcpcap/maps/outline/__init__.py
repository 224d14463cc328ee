"""The outline of a text: the lines that name its parts, such as definitions, headings or a diff's files.

Each kind of text has an `Outliner` (`outliner.py`), which finds the entries in each window and gives each a level.
`kinds.py` picks it. `listing.py` keeps the entries that a cut could come to show, and chooses those that fit: first
they lose their details, and then the deepest levels go.
"""
