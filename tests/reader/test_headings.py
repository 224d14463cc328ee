import argparse
import ast
import dataclasses
import json
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from mcpcap.reader.original.views import BytesView
from mcpcap.reader.search.headings import LONGEST_TEXT, Headings
from tests.support.processes import clean_environment

CODE = """\
import os
from pathlib import Path


class Shop:
    def buy(
        self, item
    ) -> int:
        price = needle(item)

        return needle(price)

    rate = needle(0)

    def sell(self, needle):
        return needle


# The needle of the next function.
def other():
    pass


TABLE = {
    "a": needle,
}
"""
UNDER_CODE = [
    "5=class Shop:",
    "6=    def buy(",
    "9:        price = needle(item)",
    "11:        return needle(price)",
    "--",
    "13:    rate = needle(0)",
    "15:    def sell(self, needle):",
    "16:        return needle",
    "--",
    "19:# The needle of the next function.",
    '25:    "a": needle,',
]


def test_a_match_in_code_has_its_definitions_above_it_once(shelf):
    assert shelf.hits(shelf.keep(CODE), "needle") == UNDER_CODE
    assert shelf.hits(shelf.keep(CODE.replace("\n", "\r\n")), "needle") == UNDER_CODE


def test_it_also_does_in_a_string_of_json_and_from_a_later_line(shelf):
    handle = shelf.keep(json.dumps({"content": CODE + "def more():\n    pass\n" * 200}))
    assert shelf.hits(handle, "needle") == [line if line == "--" else f"/content:{line}" for line in UNDER_CODE]
    assert shelf.hits(shelf.keep(CODE), "needle", line=10, end_line=11) == [*UNDER_CODE[:2], UNDER_CODE[3]]


def test_a_definition_in_the_context_is_not_repeated(shelf):
    assert shelf.hits(shelf.keep(CODE), "return needle$", context=1)[:3] == [
        "5=class Shop:",
        "15-    def sell(self, needle):",
        "16:        return needle",
    ]


def test_lines_that_a_tool_has_numbered_keep_their_indentation(shelf):
    numbered = "".join(f"{n:6}\t{line}\n" for n, line in enumerate(CODE.split("\n"), 1))
    marks = [re.match(r"\d+[=:]|--", line)[0] for line in shelf.hits(shelf.keep(numbered), "needle")]
    assert marks == [re.match(r"\d+[=:]|--", line)[0] for line in UNDER_CODE]


def test_a_function_in_c_goes_on_past_its_brace_a_label_and_a_directive(shelf):
    function = "static int f%d(void)\n{\n\tgoto out;\n#if A\n#endif\nout:\n\treturn %d;\n}\n\n"
    text = "#include <stdio.h>\n\n" + "".join(function % (n, n) for n in range(9)) + "int a[] = {\n\t7,\n};\n"
    assert shelf.hits(shelf.keep(text), r"\s7\b") == ["66=static int f7(void)", "72:\treturn 7;", "--", "85:\t7,"]


def test_each_page_names_the_headings_of_its_matches(shelf):
    words = "The needle is one of the things that we have to look for in this part of the text.\n"
    text = "# Guide\n\n" + "".join(f"## Part {n}\n\n{words * 30}\n" for n in range(8))
    pages = list(shelf.pages(shelf.keep(text), 2048, pattern="needle"))
    assert len(pages) > 8 and "".join(pages).count("needle") == 240
    for page in pages:
        guide, part, hit = page.split("\n")[:3]
        number = (int(hit.partition(":")[0]) - 3) // 33
        assert (guide, part) == ("1=# Guide", f"{3 + 33 * number}=## Part {number}")


def test_a_match_in_a_diff_names_its_file_with_true_counts(shelf, tmp_path):
    for name in "a", "b":
        (tmp_path / name).mkdir()
    for n in range(3):
        (tmp_path / "a" / f"f{n}.txt").write_text("old\n")
        (tmp_path / "b" / f"f{n}.txt").write_text(f"needle {n}\n" + "new\n" * 50)
    command = ["git", "diff", "--no-index", "a", "b"]
    diff = subprocess.run(command, cwd=tmp_path, env=clean_environment(tmp_path), capture_output=True).stdout
    assert shelf.hits(shelf.keep(diff), "needle 1", end_line=70) == ["58=b/f1.txt (+51 -1)", "64:+needle 1"]


def test_a_log_grep_s_output_a_huge_text_and_a_string_that_breaks_off_have_none(shelf):
    for text in (
        "".join(f"2026-01-01 10:00:00 INFO step {n}\n" for n in range(500)) + "ERROR needle\n",
        "".join(f"src/a.py:{n}:x = {n}\n" for n in range(500)) + "src/a.py:501:needle\n",
        CODE.replace("needle", "pin") + "def f():\n    needle\n" + "\n" * LONGEST_TEXT,
        json.dumps({"out": CODE.replace("needle", "pin") + "def f():\n    needle\n" + "# more\n" * 90_000})[:-9],
    ):
        assert not any(re.match(r"(/out:)?\d+=", line) for line in shelf.hits(shelf.keep(text), "needle"))
        assert "needle" in shelf.hits(shelf.keep(text), "needle")[0]


@pytest.mark.parametrize("module", [argparse, dataclasses, tarfile])
def test_in_real_code_python_s_parser_agrees(module):
    source = Path(module.__file__).read_bytes()
    kinds = (ast.ClassDef, ast.FunctionDef, ast.AsyncFunctionDef)
    ends = {node.lineno: node.end_lineno for node in ast.walk(ast.parse(source)) if isinstance(node, kinds)}
    headings = Headings(BytesView(source))
    true_count = named_count = 0
    for number, line in enumerate(source.split(b"\n"), 1):
        if line.strip() and not line.lstrip().startswith(b"#"):
            true = {start for start, end in ends.items() if start <= number <= end}
            # The outline also takes an example in a docstring for a definition, and the lines under it are under it.
            named = {heading.line for heading in headings.above(number)} & ends.keys()
            assert named <= true, number
            true_count, named_count = true_count + len(true), named_count + len(named)
    assert named_count > 0.95 * true_count
