"""Diffs and search output, whose entries hold counts."""

import random
import re
import subprocess
from collections import Counter

import pytest

from tests.support.sketches import excerpt_of, map_of, outline_of

# Lines that look like a diff's own, once they have their sign.
LINES = ["-- a/x", "++ b/x", "- ", "@@ -1 +1 @@", "diff --git a/x b/x", "", "commit 1234567", "é" * 900, "plain"]


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("repository"), random.Random(1)

    def git(*arguments):
        settings = ["-c", "user.name=a", "-c", "user.email=a@a.test", "-c", "core.quotePath=off"]
        env = {"GIT_CONFIG_GLOBAL": "/dev/null", "GIT_CONFIG_NOSYSTEM": "1"}
        return subprocess.check_output(["git", *settings, *arguments], cwd=folder, env=env).decode()

    git("init", "-q")
    for numbers in range(30), range(5, 35):
        git("rm", "-rq", "--ignore-unmatch", ".")
        for n in numbers:
            (folder / f"pärt {n}.txt").write_text("\n".join(rng.choices(LINES, k=rng.randint(40, 200))), "utf-8")
        git("add", ".")
        git("commit", "-qm", "Change things\n\n- one\n+ two")
    return git


@pytest.mark.parametrize(
    "command, serve",
    [
        ("show", str),
        ("show --color=always", str),
        ("show --no-prefix", str),
        ("format-patch --stdout -1", str),
        ("show", lambda diff: re.sub(r"(?m)^(diff|index|new|deleted) .*\n", "", diff)),
        ("show", lambda diff: "\ufeff" + diff.replace("\n", "\r\n")),
        ("show", lambda diff: "".join(f"{n:6}\t{line}" for n, line in enumerate(diff.splitlines(True), 1))),
    ],
)
def test_a_diffs_counts_are_gits_own(git, command, serve):
    diff = serve(git(*command.split(), "--no-renames"))
    rows = [row.split("\t") for row in git("diff", "--numstat", "--no-renames", "HEAD~").splitlines()]
    excerpt = excerpt_of(diff, 16_000, step=1001)
    assert len(diff) > 270_000 and b"\x1b" not in excerpt.head + excerpt.tail
    assert list(map_of(excerpt).values())[1:] == [f"{path} (+{added} -{removed})" for added, removed, path in rows]
    assert excerpt.mapped == "a map of all 35 files"
    assert map_of(excerpt) == outline_of(diff, 1001)


def test_a_file_in_two_commits_is_not_called_two_files(git):
    assert (
        excerpt_of(git("log", "-p", "--no-renames")).mapped == "a map of all 2 commits, with 65 changes to files in all"
    )
    assert excerpt_of(git("log", "-p", "--no-renames", "--format=")).mapped == "a map of all 65 changes to files"


def test_hunks_that_something_breaks_into_get_no_count():
    hunk = "@@ -1 +1,400 @@\n" + "+new\n" * 400
    diff = f"--- a/a\n+++ b/a\n{hunk}(10 lines left out)\n{hunk}--- a/b\n+++ b/b\n{hunk}"
    assert list(outline_of(diff).values()) == ["a", "b (+400 -0)"]


@pytest.mark.parametrize("context", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_a_searchs_counts_are_those_of_its_lines(seed, context):
    rng = random.Random(seed)
    paths = [
        rng.choice(["src/{}.py", "C:\\src\\{}.cs", "notes/2026-01-{}.md", "Makefile{}"]).format(n) for n in range(40)
    ]
    hits = Counter({path: rng.choice([2, 30, 900]) for path in paths})
    form = "{0}-{1}-    x = a[1:2:3]\n{0}:{1}:raise Error(b[1:2:3])\n--\n" if context else "{0}:{1}:raise Error()\n"
    excerpt = excerpt_of("".join(form.format(path, n) for path in paths for n in range(hits[path])))
    assert list(map_of(excerpt).values()) == [f"{path} ({hits[path]} hits)" for path in paths]
    assert excerpt.mapped == f"a map of all 40 files, with {hits.total():,} hits in all"


def test_hits_that_are_not_grouped_are_not_counted_as_files():
    output = "".join(f"src/{n // 500 % 2}.py:{n}:found\n" for n in range(4000))
    assert excerpt_of(output).mapped == "a map of all 8 runs of hits, with 4,000 hits in all"


@pytest.mark.parametrize(
    "hunk", ["    x = [-1-]{+2+}", "- one item\n- [-two-]{+three+} items\nwords", "x = 12\n- item"]
)
def test_a_word_diff_has_no_counts(hunk):
    change = "diff --git a/f{0} b/f{0}\nindex 1..2\n--- a/f{0}\n+++ b/f{0}\n@@ -1,3 +1,3 @@\n"
    diff = "".join(change.format(n) + hunk + "\n" for n in range(500))
    assert list(outline_of(diff).values()) == [f"f{n}" for n in range(500)]


def test_the_commits_of_a_log_are_listed_with_their_subjects_and_counted():
    body = "    error: this was the message, and commit 1234567 its cause.\n" * 9
    commits = [f"commit {n:040x}\nAuthor: a <a@a.test>\nDate:   today\n\n    Fix {n}\n\n{body}\n" for n in range(150)]
    excerpt = excerpt_of("".join(commits), 16_000)
    assert excerpt.mapped == "a map of all 150 commits" and not excerpt.search
    assert list(map_of(excerpt).values()) == [f"commit 0000000000 Fix {n}" for n in range(150)]
