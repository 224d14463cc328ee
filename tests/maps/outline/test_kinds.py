"""In each sample, `»` marks the lines that belong in the outline."""

import pytest

from tests.support.sketches import excerpt_of, kind_name, outline_of

CODE = {
    "Python": '''
from os import path
LIMIT = 3
»class Shop(Base):
    """The class of shops, whose function is to call sell(item)."""
»    async def sell(self, item):
        # def is a keyword
        if stock(item):
            return price(item)
»def tax[T](amount):
    pass
''',
    "TypeScript": """
import { a } from "a";
»export const LIMIT: number = 3;
»export interface Item {
  name: string;
»  price(at: Date): number;
}
»export default class Shop<T> extends Base {
»  constructor(private items: Item[]) {
    const local = 1;
    if (local) {
      notify(local);
    }
  }
»  async sell<K>(
    item: Item,
  ): Promise<void> {
    items.forEach((one) => {
      log(one);
    });
  }
}
»describe("a shop", () => {
});
""",
    "Go": """
package shop
import (
	"fmt"
)
»type Shop struct {
	items []Item
}
»func (s *Shop) Sell(item Item) error {
	var local = 1
	return nil
}
""",
    "Rust": """
use std::fmt;
»pub(crate) const LIMIT: u8 = 3;
»pub enum Item<'a> {
    Book(&'a str),
}
»impl<T> fmt::Debug for Shop<T> {
    /// A fn that sells.
»    pub unsafe extern "C" fn sell(&self) -> u8 {
        let local = 1;
    }
}
""",
    "Java": """
package com.example;
import java.util.Map;
»public final class Shop implements Seller {
    private final Map<String, Item> items = load();
    /**
     * Calls sell(item) {@link Item}.
     */
»    Map<String, Item> items() throws Closed;
»    public static <T> List<T> sell(Item item,
                                   int count) {
        synchronized (items) {
            throw new Closed(item);
        }
    }
»    private class Till {
»        int total() {
            return sum(items);
        }
    }
}
""",
    "C": """
#include <stdio.h>
#define LIMIT 3
»#define TWICE(x) (2 * (x))
»struct item {
    int price;
};
static int
»sell(struct item *item)
{
    for_each(item) {
        count(item);
    }
}
»const char *name(void (*done)(int)) {
}
""",
    "Ruby": """
require "json"
»module Shop
»  class Till < Base
»    def empty?
      items.none?
    end
  end
end
""",
    "C++": """
#include "shop.h"
»namespace shop {
»template <class T> T Till::total(const std::vector<T> &items) const {
    Lock held(this->mutex);
    std::string name("till");
}
}
""",
    "Perl": """
use File::Spec;
»sub sell {
    if ($a) {
    }
    elsif($b) {
    }
}
""",
    "shell": """
#!/bin/sh
# Sells things.
»sell() {
    if [ -n "$1" ]; then
        count=$(wc -l)
    fi
}
""",
}
PROSE = {
    "Markdown": """
»# Shop

It is a shop, and the function of a shop is to sell.

```sh
# a comment
sell --all
```

»Prices
------

- a list
- of two

---

````md
```
## inside a fence
```
````
»### Tax
#hashtag
""",
    "reStructuredText": """
====
»Shop
====

.. note::
   It is a shop, and this is all that we can say of it.

»Prices
~~~~~~

»os
--

Some words.

----------

""",
}
TREE = """
»services:
  # The shop itself.
  shop:
    image: shop
    ports:
      - 80
"""
FILES = {
    "head and tail": "»==> src/a.py <==\nx = 1\n»def f():\n    pass\n\n",
    "Gemini CLI": "»--- src/a.md ---\n\nSome words.\n\n",
    "Repomix": '»<file path="src/a.txt">\nSome words.\n</file>\n\n',
    "filesystem server": "»/p/a b.yaml:\nk:\n---\na.b:\n  - 1\n\n---\n»b.c: Error - gone\n---\n»C:\\c:\nx\n\n---\n",
}
SAMPLES = {
    **{name: ("code", sample) for name, sample in CODE.items()},
    **{name: ("markup", sample) for name, sample in PROSE.items()},
    **{name: ("files", sample) for name, sample in FILES.items()},
    "YAML": ("tree", TREE),
}


def numbered(form):
    return lambda text: "".join(form.format(n) + line for n, line in enumerate(text.splitlines(True), 995))


FORMS = {
    "clean": str,
    "CRLF and BOM": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "cat -n": numbered("{:6}\t"),
    "arrow": numbered("{:6}→"),
    "colon": numbered("{}: "),
    "bar": numbered("{:4} | "),
}


# The filesystem server never numbers the lines between its files.
SERVED = [(name, form) for name in SAMPLES for form in list(FORMS)[: 2 if name == "filesystem server" else None]]


@pytest.mark.parametrize("name, form", SERVED)
def test_the_outline_is_the_marked_lines_however_the_text_is_served(name, form):
    kind, sample = SAMPLES[name]
    marked = sample.removeprefix("\n") * (150_000 // len(sample))
    text = FORMS[form](marked.replace("»", ""))
    lines = text.removeprefix("\ufeff").splitlines()
    expected = {at + 1: lines[at] for at, line in enumerate(marked.splitlines()) if line.startswith("»")}
    assert kind_name(text) == kind
    assert outline_of(text) == expected


@pytest.mark.parametrize("form", FORMS)
def test_a_document_with_few_headings_and_unusual_words_is_no_log(form):
    sections = "".join(f"## Part {n}\n\n" + "Same words again.\n" * 30 + "\n" for n in range(2))
    assert list(outline_of(FORMS[form]("# Manual\n\n" + sections))) == [1, 3, 36]


def test_a_page_on_one_line_has_its_headings_without_their_tags():
    page = "<!DOCTYPE html>\n<html>" + '<h2 id="a"><a href="#a">Topic</a> one</h2><p>Words.</p>' * 3000
    excerpt = excerpt_of(page + "\n<H1>\nThe\nend</H1>\n")
    assert excerpt.middle.startswith(b"2: <h2>Topic one\n") and " of 3,001 headings" in excerpt.mapped
    assert outline_of(page + "\n<H1>\nThe\nend</H1>\n")[3] == "<h1>The end"


@pytest.mark.parametrize(
    "text",
    [
        "",
        "step went well\n" * 9000,
        "10:00:01 INFO def start(): called\n" * 9000,
        "src/a.c:12: error: no tax\n" * 9000,
        "2026-01-05T10:00:01: started\n" * 9000,
        "____ test_tax ____\n\n    def test_tax():\n>       assert tax() == 3\n\nFAILED a.py::test_tax\n" * 900,
    ],
    ids=range(6),
)
def test_a_log_has_no_outline(text):
    assert outline_of(text) == {}
