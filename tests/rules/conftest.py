import pytest

from mcpcap.rules.load import load_rules


@pytest.fixture
def load(tmp_path):
    """Writes a rules file and host files, given as text or bytes, and loads them."""

    def load(content=None, hosts=None):
        files = {"rules.yaml": content} | {f"rules.d/{name}": text for name, text in (hosts or {}).items()}
        for name, text in files.items():
            if text is not None:
                (tmp_path / name).parent.mkdir(exist_ok=True)
                (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_rules(tmp_path / "rules.yaml")

    return load
