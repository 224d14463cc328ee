"""What kind of text an original is, when it is neither JSON nor rows.

`opening.py` prepares the first 64 KB, and `kinds.py` decides from them alone, so the decision is the same at any cap.
Most kinds have a syntax that gives them away. What is left is told apart by `genre.py`: a program printed it, or a
person wrote it. The kind picks the outline, and says which lines can be a failure. It never ends the search for them.
"""
