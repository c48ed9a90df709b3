import ast
from collections import Counter
from pathlib import Path

import hub


def test_no_two_classes_share_a_name():
    modules = [ast.parse(file.read_text(encoding="utf-8")) for file in Path(hub.__file__).parent.rglob("*.py")]
    names = Counter(node.name.lstrip("_") for m in modules for node in m.body if isinstance(node, ast.ClassDef))
    assert len(names) > 100
    assert [name for name, count in names.items() if count > 1] == []
