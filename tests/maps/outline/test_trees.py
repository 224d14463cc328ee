"""The items of TOML, YAML and XML documents are listed by their names."""

import pytest

from tests.support.sketches import excerpt_of, outline_of

FILLER = range(40)


def toml_item(n):
    fields = "".join(f'field{k} = "value"\n' for k in FILLER)
    return f'[[package]]\nversion = "1"\nname = "thing-{n}"\n{fields}\n[package.extras]\na = [\n  "b",\n]\n\n'


def yaml_item(n):
    settings = "".join(f"      - name: S{k}\n        value: v\n" for k in FILLER)
    return f"- apiVersion: v1\n  spec:\n    env:\n{settings}  metadata:\n    name: thing-{n}\n"


def yaml_document(n):
    return f"---\nkind: Pod\nmetadata:\n  name: thing-{n}\nspec:\n" + "".join(f"  key{k}: value\n" for k in FILLER)


def xml_item(n):
    rows = '    <frame id="1" name="Row">\n      <text name="a > b" />\n    </frame>\n' * 20
    return f'  <frame id="{n}" name="thing-{n}">\n    <!-- <frame> -->\n{rows}  </frame>\n'


def xml_item_named_by_child(n):
    return f"<item><date>1</date><title>thing-{n}</title><body><![CDATA[{'<p>words ' * 90}]]></body></item>"


DOCUMENTS = {
    "TOML": ("version = 1\n\n", toml_item, ""),
    "YAML list": ("kind: List\nitems:\n", yaml_item, ""),
    "YAML stream": ("", yaml_document, ""),
    "XML": ('<canvas name="App">\n', xml_item, "</canvas>\n"),
    "XML on one line": ('<?xml version="1.0"?><feed>', xml_item_named_by_child, "</feed>"),
}


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("name", DOCUMENTS)
def test_a_hundred_items_are_all_named_at_16_kb(name, line_end):
    start, item, end = DOCUMENTS[name]
    excerpt = excerpt_of((start + "".join(map(item, range(100, 200))) + end).replace("\n", line_end), 15_800)
    shown = (excerpt.head + excerpt.middle + excerpt.tail).decode()
    assert [n for n in range(100, 200) if f"thing-{n}" not in shown] == []


def test_the_outline_of_toml_is_its_tables():
    assert outline_of("[project]\nname = 'a'\nrows = [\n  [1],\n]\n" + toml_item(1)) == {
        1: "[project]",
        6: '[[package]] name = "thing-1"',
        50: "[package.extras]",
    }
