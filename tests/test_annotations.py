import ast
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"


def unquoted_types_for_checking(tree):
    blocks = [node for node in tree.body if ast.unparse(node).startswith("if TYPE_CHECKING")]
    aliases = [each for block in blocks for each in ast.walk(block) if isinstance(each, ast.alias)]
    absent = {(alias.asname or alias.name).partition(".")[0] for alias in aliases}
    annotations = [node.annotation for node in ast.walk(tree) if isinstance(node, ast.arg)]
    annotations += [node.returns for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    nodes = [node for each in filter(None, annotations) for node in ast.walk(each)]
    return absent & {node.id for node in nodes if isinstance(node, ast.Name)}


def test_every_signature_can_be_inspected():
    """napari, Typer and users' programs evaluate the annotations."""
    faulty = "if TYPE_CHECKING:\n    import a.b\ndef f(x: list[a.b.C]): ..."
    assert unquoted_types_for_checking(ast.parse(faulty)) == {"a"}
    for path in SOURCE.rglob("*.py"):
        assert not unquoted_types_for_checking(ast.parse(path.read_bytes())), path
