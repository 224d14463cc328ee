"""The outliner for each kind of text."""

from collections.abc import Callable

from mcpcap.maps.outline.code import CodeOutliner
from mcpcap.maps.outline.diff import DiffOutliner
from mcpcap.maps.outline.files import FilesOutliner
from mcpcap.maps.outline.outliner import Outliner
from mcpcap.maps.outline.prose import HtmlOutliner, MarkupOutliner
from mcpcap.maps.outline.search import SearchOutliner
from mcpcap.maps.outline.tree import TomlOutliner, TreeOutliner, XmlOutliner
from mcpcap.reading.text.kinds import TextKind
from mcpcap.reading.text.opening import Opening

_OUTLINERS: dict[TextKind, Callable[[Opening], Outliner]] = {
    TextKind.CODE: CodeOutliner,
    TextKind.DIFF: DiffOutliner,
    TextKind.FILES: FilesOutliner,
    TextKind.HTML: HtmlOutliner,
    TextKind.MARKUP: MarkupOutliner,
    TextKind.SEARCH: SearchOutliner,
    TextKind.TOML: TomlOutliner,
    TextKind.TREE: TreeOutliner,
    TextKind.XML: XmlOutliner,
}


def outliner_for(kind: TextKind, opening: Opening) -> Outliner:
    """For any kind but a log."""
    return _OUTLINERS[kind](opening)
