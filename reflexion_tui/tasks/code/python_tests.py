"""Refusing Python tests that would pass without being run, or whatever the code does.

sandbox/guest/collection.py runs the kinds of test that are let through.
"""

import ast
import contextlib
import warnings
from collections.abc import Iterator, Sequence

from reflexion_tui.core.python_parsing import Function, parse
from reflexion_tui.tasks.syntax import words

_SKIPS = {"skip", "skipif", "skipIf", "skipUnless", "skipTest", "SkipTest", "importorskip"}
_EXPECTED_FAILURES = {"xfail", "expectedFailure"}
_PREDICATES = {"all", "any", "bool", "isinstance", "isclose", "allclose", "array_equal"}
_WAYS_TO_FAIL = ("assert", "fail", "raises", "exit")  # how their names begin
_CATCH_ALLS = {"AssertionError", "Exception", "BaseException"}
_PLAIN_DECORATORS = ("pytest.mark.", "mark.", "staticmethod", "classmethod")
_HOOKS = ("setup", "teardown", "asyncsetup", "asyncteardown", "runtest", "__")  # which a runner calls


def vet(setup: str, tests: Sequence[str]) -> None:
    """Raises ValueError, with the cause and its remedy."""
    if not (prepared := _compiled(setup)):
        raise ValueError("setup is not valid Python")
    trees = []
    for test in tests:
        if not (tree := _compiled(test)) or not tree.body:
            raise ValueError(f"this test is not valid Python: {test[:200]!r}")
        trees.append(tree)
    nodes = [node for tree in (prepared, *trees) for node in ast.walk(tree)]
    referred = {_name(node) for node in nodes if isinstance(node, ast.Name | ast.Attribute)}
    helpers = {node.name for node in nodes if isinstance(node, Function) and _can_fail(node)}
    for definition in prepared.body:
        if _is_test(definition) and _name(definition) not in referred:
            raise ValueError(f"setup defines {_name(definition)}, which would never run; move it to tests")
    for test, tree in zip(tests, trees, strict=True):
        try:
            flaw = next(_flaws(tree, referred, helpers), "")
        except RecursionError:
            flaw = "this test is nested too deeply; split it"
        if flaw:
            raise ValueError(f"{flaw}: {test[:200]}")


def _compiled(source: str) -> ast.Module | None:
    """The parser alone lets through a `return` outside a function, and the like."""
    if tree := parse(source):
        with contextlib.suppress(SyntaxError, RecursionError), warnings.catch_warnings(action="ignore"):
            compile(source, "test", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
            return tree
    return None


def _flaws(tree: ast.Module, referred: set[str], helpers: set[str]) -> Iterator[str]:
    yield from _left_out(tree)
    yield from _never_failing(tree, helpers)
    yield from _never_run(tree.body, referred, collected=True)
    yield from _without_arguments(tree, referred)


def _left_out(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(attr=name) if name in _SKIPS | _EXPECTED_FAILURES:
                if name != "skip" or _name(node.value) in ("unittest", "pytest", "mark"):
                    yield f"every test must run and pass; remove `{name}`, or the test"
            case ast.ImportFrom(module="unittest" | "pytest", names=aliases):
                for name in {alias.name for alias in aliases} & (_SKIPS | _EXPECTED_FAILURES):
                    yield f"every test must run and pass; remove `{name}`, or the test"
            case ast.alias(name="doctest") | ast.ImportFrom(module="doctest"):
                yield "doctests are not run; write them with `assert`"
            case ast.Attribute(attr="fixture" | "usefixtures") | ast.alias(name="fixture"):
                yield "pytest's fixtures are not supported; call a function in the test instead"


def _never_failing(tree: ast.Module, helpers: set[str]) -> Iterator[str]:
    nodes = list(ast.walk(tree))
    # A comparison may be made only for the exception that it raises.
    expecting = {each for node in nodes if isinstance(node, ast.With | ast.Try) for each in node.body}
    can_fail = _can_fail(tree) or any(_name(node) in helpers for node in nodes)
    for node in nodes:
        match node:
            case ast.Expr(value) if _is_claim(value) and not (can_fail and node in expecting):
                yield "this test can never fail; begin it with `assert`"
            case ast.Assert(ast.Tuple(elts=[_, *_]) | ast.GeneratorExp() | ast.Lambda()):
                yield "this test can never fail; drop the brackets after `assert`"
            case ast.Call(ast.Name(id="print")) if not can_fail:
                yield "this test only prints, so it can never fail; use `assert`"
            case ast.Expr(ast.Constant(str(text))) if ">>>" in text and not can_fail:
                yield "doctests are not run; write them with `assert`"
    last_check = max((getattr(node, "lineno", 0) for node in nodes if _is_check(node)), default=0)
    for node in nodes:
        if isinstance(node, ast.Try) and any(map(_can_fail, node.body)):
            catchers = [handler for handler in node.handlers if _catches_assertions(handler)]
            if catchers and not _can_fail(catchers[0]) and last_check <= (node.end_lineno or 0):
                yield "this test catches its own failure; name a narrower exception, or remove the `try`"


def _never_run(body: Sequence[ast.AST], referred: set[str], collected: bool) -> Iterator[str]:
    """`collected` is whether a runner looks for tests here: in a module or a class, but not in a function."""
    seen = set()
    for node in body:
        if not isinstance(node, Function | ast.ClassDef):
            inner = [each for each in ast.iter_child_nodes(node) if not isinstance(each, ast.expr)]
            yield from _never_run(inner, referred, collected)
            continue
        is_test = _is_test(node)
        if is_test and node.name in seen and node.name not in referred:
            yield f"{node.name} is defined twice, so the first would never run; rename one"
        seen.add(node.name)
        if is_test and isinstance(node, Function) and _yields(node):
            yield f"{node.name} is a generator, so it would never run; use a loop with `assert`"
        is_run = node.name in referred or node.name.lower().startswith(_HOOKS) or (is_test and collected)
        if not is_run and (is_test or (isinstance(node, Function) and _is_standalone_check(node))):
            yield f"nothing calls {node.name}; call it, or make it a top-level function named test_…"
        yield from _never_run(node.body, referred, collected and isinstance(node, ast.ClassDef))


def _without_arguments(tree: ast.Module, referred: set[str]) -> Iterator[str]:
    owners = [node for node in ast.walk(tree) if isinstance(node, ast.Module | ast.ClassDef)]
    for owner in owners:
        for node in owner.body:
            if isinstance(node, Function) and node.name.startswith("test") and node.name not in referred:
                for name in _unmet_arguments(node, getattr(owner, "decorator_list", ())):
                    yield f"nothing gives {node.name} its `{name}`; use pytest.mark.parametrize, or a loop"


def _name(node: ast.AST) -> str:
    return getattr(node, "id", "") or getattr(node, "attr", "") or getattr(node, "name", "") or ""


def _is_test(node: ast.AST) -> bool:
    if isinstance(node, ast.ClassDef):
        return any(_is_test(each) and _name(each) != "check" for each in node.body)
    return isinstance(node, Function) and (node.name.startswith("test") or node.name == "check")


def _is_claim(value: ast.expr) -> bool:
    match value:
        case ast.Compare() | ast.UnaryOp(ast.Not()) | ast.Tuple(elts=[ast.Compare(), *_]):
            return True
        case ast.BoolOp(values=values):
            return all(map(_is_claim, values))
        case ast.Call(func=function):
            return _name(function) in _PREDICATES and not _can_fail(value)
    return False


def _is_check(node: ast.AST) -> bool:
    is_named = isinstance(node, ast.Name | ast.Attribute) and _name(node).startswith(_WAYS_TO_FAIL)
    return isinstance(node, ast.Assert | ast.Raise) or (
        is_named and _name(node) not in ("failed", "failures")
    )


def _can_fail(tree: ast.AST) -> bool:
    return any(map(_is_check, ast.walk(tree)))


def _catches_assertions(handler: ast.ExceptHandler) -> bool:
    return not handler.type or any(_name(node) in _CATCH_ALLS for node in ast.walk(handler.type))


def _yields(node: ast.AST) -> bool:
    inner = (each for each in ast.iter_child_nodes(node) if not isinstance(each, Function | ast.Lambda))
    return isinstance(node, ast.Yield | ast.YieldFrom) or any(map(_yields, inner))


def _required_arguments(function: Function) -> list[str]:
    arguments = [*function.args.posonlyargs, *function.args.args]
    required = arguments[: len(arguments) - len(function.args.defaults)]
    return [each.arg for each in required if each.arg not in ("self", "cls")]


def _is_standalone_check(function: Function) -> bool:
    """One that takes arguments is a helper, which may go unused."""
    return not _required_arguments(function) and any(
        _is_check(node) and not isinstance(node, ast.Raise) for node in ast.walk(function)
    )


def _unmet_arguments(function: Function, outer_decorators: Sequence[ast.expr]) -> list[str]:
    decorators = [ast.unparse(each) for each in (*function.decorator_list, *outer_decorators)]
    if not all(each.startswith(_PLAIN_DECORATORS) for each in decorators):
        return []  # such as mock.patch, which supplies some
    supplied = words(" ".join(decorators))
    return [name for name in _required_arguments(function) if name not in supplied]
