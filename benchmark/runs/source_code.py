"""A module's source, without comments, docstrings or layout, and the part that a name reaches."""

import ast
import functools
import importlib.util
from collections.abc import Iterable, Iterator
from types import CodeType

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# Code that mentions one of these can reach anything in its module.
REFLECTION = {"globals", "vars", "eval", "exec", "__subclasses__", "modules"}


class ModuleSource:
    def __init__(self, text: bytes) -> None:
        self.text, self.tree = text, ast.parse(text)
        for node in ast.walk(self.tree):
            if isinstance(node, (ast.Module, *DEFINITIONS)) and ast.get_docstring(node) is not None:
                del node.body[0]
            if isinstance(node, DEFINITIONS) and not node.body:
                node.body.append(ast.Pass())

    @property
    def imports(self) -> list[ast.stmt]:
        return [s for s in self.tree.body if isinstance(s, ast.Import | ast.ImportFrom)]

    def reached_from(self, names: Iterable[str | None]) -> list[ast.stmt]:
        """The statements that these top-level names depend on. None stands for all of them.

        A statement that does more than define a name might change anything, so it always counts.
        """
        body, wanted = self.tree.body, {*names}
        if not wanted <= {name for statement in body for name in _defined_by(statement)}:
            return body
        own = {name for s in body if not isinstance(s, ast.ImportFrom) for name in _defined_by(s)}
        kept: set[ast.stmt] = set()
        while more := [s for s in body if s not in kept and _is_needed(s, wanted, own)]:
            kept.update(more)
            wanted.update(name for statement in more for name in _mentioned_in(statement))
        return body if wanted & REFLECTION else [s for s in body if s in kept]

    @functools.cached_property
    def compiled(self) -> dict[str, list[CodeType]]:
        """Its functions as this text would give them, by their qualified names."""
        found: dict[str, list[CodeType]] = {}
        waiting = [compile(self.text, "", "exec", dont_inherit=True)]
        while waiting:
            found.setdefault((code := waiting.pop()).co_qualname, []).append(code)
            waiting += [inner for inner in code.co_consts if isinstance(inner, CodeType)]
        return found

    @functools.cached_property
    def constants(self) -> dict[str, object]:
        """Top-level names that are set once, to a literal, and that no code here changes."""
        nodes = list(ast.walk(self.tree))
        stored = [n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
        changed = {name for node in nodes if (name := _changed_by(node))}
        found = {}
        for statement in self.tree.body:
            if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
                for name in _defined_by(statement):
                    if stored.count(name) == 1 and name not in changed:
                        try:
                            found[name] = ast.literal_eval(statement.value)
                        except (ValueError, TypeError):
                            continue
        return found


parse_module = functools.lru_cache(256)(ModuleSource)

# Methods that change a list, a set or a dictionary in place.
MUTATORS = {"append", "extend", "insert", "add", "update", "setdefault", "pop", "clear"}


def imported_by(statements: list[ast.stmt], package: str) -> Iterator[str]:
    """The full names of what they import. `from a import b` gives a, and a.b in case it is one."""
    for node in (node for statement in statements for node in ast.walk(statement)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            yield base
            yield from (f"{base}.{alias.name}" for alias in node.names)


def _is_needed(statement: ast.stmt, wanted: set[str | None], own: set[str]) -> bool:
    defined = _defined_by(statement)
    # A decorator of the module's own may put what it decorates into a table.
    decorators = statement.decorator_list if isinstance(statement, DEFINITIONS) else []
    listed = any(own & wanted & {*_mentioned_in(decorator)} for decorator in decorators)
    return not defined or "*" in defined or bool(defined & wanted) or listed


def _defined_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, DEFINITIONS):
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom):
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    match statement:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return {name}
    return set()


def _mentioned_in(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Attribute) and node.attr in REFLECTION:
            yield node.attr


def _changed_by(node: ast.AST) -> str | None:
    match node:
        case ast.Subscript(value=ast.Name(id=name), ctx=ast.Store()):
            return name
        case ast.Attribute(value=ast.Name(id=name), attr=method) if method in MUTATORS:
            return name
    return None
