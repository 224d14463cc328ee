"""The reader's `pattern`: grep, for text and for JSON.

A search is a stream of *steps* (`hits.py`). Each is a hit or a mere sign of progress, and knows the offset from which
the search can be taken up again. So it can be stopped anywhere, when the reply is full or time is up.

`steps.py` chooses how a part is searched: line by line (`in_text.py`), or value by value (`in_json.py`, which comes
back to lines for each long string). `pattern.py` says what matches. `search.py` takes the steps and writes the reply,
for which `headings.py` finds what each line lies under, and `listing.py` lays the hits out.
"""
