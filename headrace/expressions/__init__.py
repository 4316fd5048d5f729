"""ADF's pipeline expression language: text, tokens, a tree, then closures that a Scope feeds."""

from .analysis import Mention, analyse, mentions
from .evaluation import evaluate
from .functions import FUNCTIONS
from .scope import ExpressionError, Scope
from .templates import is_dynamic
from .text import to_text

__all__ = [
    "FUNCTIONS",
    "ExpressionError",
    "Mention",
    "Scope",
    "analyse",
    "evaluate",
    "is_dynamic",
    "mentions",
    "to_text",
]
